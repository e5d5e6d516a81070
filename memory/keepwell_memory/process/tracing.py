"""Spans by OpenTelemetry's GenAI conventions. They go nowhere unless the app sets up an SDK."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace

from keepwell_memory.process.timing import timed

WITH_TEXT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

_tracer = trace.get_tracer("keepwell")


@contextmanager
def span(operation: str, store: str, query: str | None) -> Iterator[dict[str, int]]:
    """Traces and times an operation on a store. The block sets the dict's `records`.

    Of an error, only its type is given: its message may quote a user's text.
    """
    attributes = {"gen_ai.operation.name": operation, "gen_ai.memory.store.id": store}
    if query and os.environ.get(WITH_TEXT, "").lower() in ("true", "span_only", "span_and_event"):
        attributes["gen_ai.memory.query.text"] = query
    opened = _tracer.start_as_current_span(
        operation, attributes=attributes, record_exception=False, set_status_on_exception=False
    )
    with opened as current, timed(__name__, operation) as counts:
        try:
            yield counts
        except Exception as error:
            current.set_attribute("error.type", type(error).__name__)
            current.set_status(trace.StatusCode.ERROR)
            raise
        current.set_attribute("gen_ai.memory.record.count", counts.get("records", 1))
