"""Passes the active OpenTelemetry span on to an effect, as headers."""

import sys

PARENT_HEADER = "traceparent"


def trace_headers() -> dict[str, str]:
    """Return the W3C trace headers of the active OpenTelemetry span, or {} if there is none.

    OpenTelemetry's baggage is left out, since it can hold personal data.
    """
    # No span can be active in a process that has not imported the API.
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    headers: dict[str, str] = {}
    if current_span and current_span().get_span_context().is_valid:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(headers)
    return headers


def with_trace(headers: dict[str, str], trace: dict[str, str]) -> dict[str, str]:
    """Add the trace headers to an effect's headers, unless those already have a traceparent."""
    given = {name.lower() for name in headers}
    if PARENT_HEADER in given:
        return headers
    return {name: value for name, value in trace.items() if name not in given} | headers
