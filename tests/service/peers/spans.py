"""Decodes the bodies of OTLP requests, and prints their spans."""

import json
import sys

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def plain(attributes):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in attributes}


spans = [
    {
        "name": span.name,
        "trace": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parent": span.parent_span_id.hex(),
        **plain(source.resource.attributes),
        **plain(span.attributes),
    }
    for body in json.load(sys.stdin)
    for source in ExportTraceServiceRequest.FromString(bytes(body)).resource_spans
    for scope in source.scope_spans
    for span in scope.spans
]
print(json.dumps(spans))
