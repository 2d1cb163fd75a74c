"""OpenTelemetry spans for attempts. Each continues the trace in which its effect was enqueued."""

from collections.abc import Awaitable, Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

from outbox.common.redaction import safe_detail
from outbox.common.tracing import PARENT_HEADER, trace_headers
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer


@cache
def _tracer() -> "Tracer":
    from opentelemetry import trace

    return trace.get_tracer("onceward")


async def send_in_trace(send: Callable[[Attempt], Awaitable[Outcome]], attempt: Attempt) -> Outcome:
    if (span := _start_span(attempt)) is None:
        return await send(attempt)
    from opentelemetry import trace

    outcome = Outcome(Ending.UNKNOWN, "the call was cut off, or raised")
    # An exception's text is left out, as it has not been redacted.
    with trace.use_span(span, record_exception=False, set_status_on_exception=False):
        try:
            outcome = await send(attempt)
        finally:
            _end_span(span, outcome.ending, outcome.detail)
    return outcome


class BatchSpans:
    """Keeps an OpenTelemetry span open for each attempt that is being sent in a batch.

    Each span belongs to the trace in which its own effect was enqueued.
    """

    def __init__(self) -> None:
        self._open: dict[int, Span] = {}  # by the id() of the attempt

    def start(self, attempts: Iterable[Attempt]) -> None:
        """Start a span for each attempt whose effect was enqueued in a trace.

        An attempt that was postponed from an earlier batch keeps the span that it has.
        """
        for attempt in attempts:
            may_be_traced = attempt.effect.options_json and id(attempt) not in self._open
            if may_be_traced and (span := _start_span(attempt)):
                self._open[id(attempt)] = span

    def end(self, attempts: Iterable[Attempt], ending: Ending) -> None:
        """End the attempts' spans, and record `ending` on them.

        The error message is not recorded, since the secrets in it have not been masked yet.
        """
        for attempt in attempts if self._open else ():
            if span := self._open.pop(id(attempt), None):
                _end_span(span, ending)


def _start_span(attempt: Attempt) -> "Span | None":
    """Start and return an OpenTelemetry span for the attempt.

    The effect's trace headers are changed to name the new span. Return None if the effect was not
    enqueued in a trace. If OpenTelemetry does not record the new span, leave the headers alone and
    return the span in which the effect was enqueued.
    """
    effect = attempt.effect
    headers = effect.headers
    if PARENT_HEADER not in headers:
        return None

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
    if not span.is_recording():
        return trace.get_current_span(enqueued_in)
    with trace.use_span(span):
        attempt.effect = effect.with_headers(headers | trace_headers())
    return span


def _end_span(span: "Span", ending: Ending, detail: str = "") -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("outbox.ending", ending.value)
    if ending not in (Ending.APPLIED, Ending.GIVEN_BACK):
        span.set_status(StatusCode.ERROR, safe_detail(detail, 200) or None)
    span.end()
