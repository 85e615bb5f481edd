"""Checks an OpenAPI document, and real responses against it. Standard input is `[document, responses]`."""

import json
import sys

from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

document, responses = json.load(sys.stdin)
OpenAPIV31SpecValidator(document).validate()


def check(value, schema):
    Draft202012Validator({**schema, "components": document["components"]}).validate(value)


def complete(value, name):
    """Clients must allow new fields, so the schemas do. None may be undescribed, though."""
    assert value.keys() <= document["components"]["schemas"][name]["properties"].keys(), (name, value)


for path, status, headers, body in responses:
    (operation,) = document["paths"][path].values()
    described = operation["responses"][str(status)]
    if "$ref" in described:
        described = document["components"]["responses"][described["$ref"].split("/")[-1]]
    headers = dict(headers)
    assert all(name.lower() in headers for name in described.get("headers", {})), headers
    media_type = headers["content-type"].split(";")[0]
    schema = described["content"][media_type]["schema"]
    for value in map(json.loads, body.splitlines()) if "ndjson" in media_type else []:
        check(value, schema)
    if media_type == "application/json":
        check(value := json.loads(body), schema)
        if "calls" in value:
            complete(value, "Result")
            for key, name in ("calls", "Call"), ("physical", "PhysicalCall"), ("changes", "Change"):
                for item in value[key]:
                    complete(item, name)
print(len(responses))
