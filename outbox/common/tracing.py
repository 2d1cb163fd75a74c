"""The active OpenTelemetry span, as the headers that carry it."""

import sys

PARENT_HEADER = "traceparent"


def trace_headers() -> dict[str, str]:
    """W3C Trace Context only: baggage can hold personal data, and would reach providers."""
    # No span can be active in a process that has not imported the API.
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    headers: dict[str, str] = {}
    if current_span and current_span().get_span_context().is_valid:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(headers)
    return headers


def with_trace(headers: dict[str, str], trace: dict[str, str]) -> dict[str, str]:
    """A caller who passes a trace of their own keeps it."""
    given = {name.lower() for name in headers}
    if PARENT_HEADER in given:
        return headers
    return {name: value for name, value in trace.items() if name not in given} | headers
