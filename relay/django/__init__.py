"""The Django app. Add "relay.django" to INSTALLED_APPS, and declare destinations in OUTBOX."""

from relay.django.boxes import box, enqueue, enqueue_many, signal
from relay.django.views import idempotent

__all__ = ["box", "enqueue", "enqueue_many", "idempotent", "signal"]
