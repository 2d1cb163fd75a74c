"""What an operator can ask and do, for the CLI, the dashboard and Python callers alike."""

from outbox.model.filters import Filter, InvalidFilter
from outbox.operations.explanations import attention, explain
from outbox.operations.incidents import Incident
from outbox.operations.retention import Pruned
from outbox.operations.selections import Applied, Selection
from outbox.operations.service import Operations, Page
from outbox.store.admin.actions import Action, Skip
from outbox.store.admin.overview import Status
from outbox.store.admin.pauses import Pause
from outbox.store.delivery.reading import Story, Summary

__all__ = [
    "Action",
    "Applied",
    "Filter",
    "Incident",
    "InvalidFilter",
    "Operations",
    "Page",
    "Pause",
    "Pruned",
    "Selection",
    "Skip",
    "Status",
    "Story",
    "Summary",
    "attention",
    "explain",
]
