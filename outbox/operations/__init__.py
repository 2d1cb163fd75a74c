"""Operators' queries and actions, shared by the command line, the dashboard and Python code."""

from outbox.model.filters import Filter, InvalidFilter
from outbox.operations.actions import Applied, Selection
from outbox.operations.erasure import Erased
from outbox.operations.explanations import attention, explain
from outbox.operations.incidents import Incident
from outbox.operations.refusals import Skip
from outbox.operations.retention import Pruned
from outbox.operations.service import Operations, Page
from outbox.operations.status import Status
from outbox.store.admin.actions import Action
from outbox.store.admin.decisions import ApprovalRequest
from outbox.store.admin.pauses import Pause
from outbox.store.admin.story import Story
from outbox.store.delivery.reading import Summary

__all__ = [
    "Action",
    "Applied",
    "ApprovalRequest",
    "Erased",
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
