"""Sends an attempt inside a span that continues the trace in which its effect was enqueued."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import TYPE_CHECKING

from outbox.common.redaction import safe_detail
from outbox.common.tracing import PARENT_HEADER, trace_headers
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer


@cache
def _tracer() -> "Tracer":
    from opentelemetry import trace

    return trace.get_tracer("onceward")


async def send_in_trace(send: Callable[[Attempt], Awaitable[Outcome]], attempt: Attempt) -> Outcome:
    effect = attempt.effect
    headers = effect.headers
    if PARENT_HEADER not in headers:
        return await send(attempt)

    # Imported late, so that only those who trace pay for it.
    from opentelemetry import trace
    from opentelemetry.context import Context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    enqueued_in = TraceContextTextMapPropagator().extract(headers, Context())
    attributes: dict[str, str | int] = {
        "outbox.destination": effect.destination,
        "outbox.effect_id": effect.id_text,
        "outbox.attempt": effect.attempts,
    }
    name = f"send {effect.destination}"
    span = _tracer().start_span(name, enqueued_in, trace.SpanKind.PRODUCER, attributes)
    if not (is_recorded := span.is_recording()):
        span = trace.get_current_span(enqueued_in)

    outcome = Outcome(Ending.UNKNOWN, "the call was cut off, or raised")
    # An exception's text is left out, as it has not been redacted.
    with trace.use_span(span, True, record_exception=False, set_status_on_exception=False):
        if is_recorded:
            attempt.effect = effect.with_headers(headers | trace_headers())
        try:
            outcome = await send(attempt)
        finally:
            span.set_attribute("outbox.ending", outcome.ending.value)
            if outcome.ending not in (Ending.APPLIED, Ending.GIVEN_BACK):
                span.set_status(trace.StatusCode.ERROR, safe_detail(outcome.detail, 200))
    return outcome
