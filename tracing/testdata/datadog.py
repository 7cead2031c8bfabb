"""Speaks for Datadog's tracer: with no argument it starts a span, and with headers it reads them."""

import json
import sys

from ddtrace.propagation.http import HTTPPropagator
from ddtrace.trace import tracer


def main() -> None:
    if len(sys.argv) > 1:
        headers = json.loads(sys.argv[1])
        context = HTTPPropagator.extract(headers)
    else:
        headers = {}
        context = tracer.trace("request").context
        context.set_baggage_item("flow.id", "order 7")
        HTTPPropagator.inject(context, headers)
    answer = {
        "trace": f"{context.trace_id:032x}",
        "span": f"{context.span_id:016x}",
        "flow": context.get_baggage_item("flow.id"),
        "priority": context.sampling_priority,
        "headers": headers,
    }
    print(json.dumps(answer))


main()
