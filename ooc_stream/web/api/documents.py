"""The OpenAPI document, and the discovery document that Google's clients build themselves from."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from ooc_stream.web.api.exchange import Route

Json = dict[str, Any]

_REFUSALS = {
    "400": "The request is malformed, or asks for what cannot be scored.",
    "401": "The key is missing or wrong. Perspective's routes give 403 and 400.",
    "403": "The server has no keys, and the request is from a browser, a proxy or another host.",
    "404": "No comment with this id has an outcome yet.",
    "408": "The body was sent too slowly.",
    "413": "The body, a text or the batch is over its limit.",
    "415": "The body's encoding is neither gzip nor deflate.",
    "429": "The server is full. Try again after `Retry-After` seconds.",
    "501": "The route needs Kafka, which the server does not use.",
    "502": "The predictor fails on this text, or is stuck.",
    "503": "The predictor is not set up right, the record or the disk cannot be used, or the server is stopping.",
}
_HEADERS = {
    "OOC-Id": "The item's id, for `explain` and `forget`. A batch has none.",
    "OOC-Action": "allow, review or remove. Of a batch, the strictest.",
    "OOC-Unprotected": "Present if the deadline passed, so that a person is to check the text.",
    "OOC-Checked": "`false` if the server has no record, and so knows only the decisions that were sent to it.",
}
_SOUGHT = [
    {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}, "description": "Or a clientToken."},
    {"name": "task", "in": "query", "schema": {"type": "string"}},
]
_ERROR = {"type": "object", "required": ["code", "message"], "properties": {"message": {"type": "string"}}}


def openapi(routes: Sequence[Route]) -> Json:
    bodies, schemas = _schemas(routes, "#/components/schemas/{model}")
    error = _content({"type": "object", "required": ["error"], "properties": {"error": _ERROR}})
    refusals = {status: {"description": meaning} | error for status, meaning in _REFUSALS.items()}
    headers = {name: {"description": meaning, "schema": {"type": "string"}} for name, meaning in _HEADERS.items()}
    paths: Json = {}
    for route in routes:
        answer = {"description": "The answer.", "headers": headers} | _content(bodies[route.path, "serialization"])
        responses = {str(route.status): answer} | refusals
        operation = {"operationId": _name(route), "summary": route.summary, "responses": responses}
        if route.request:
            body = {"required": True} | _content(bodies[route.path, "validation"])
            paths[route.path] = {"post": operation | {"requestBody": body}}
        else:
            paths[route.path] = {"get": operation | {"parameters": _SOUGHT}}
    keys = {"bearer": {"type": "http", "scheme": "bearer"}, "key": {"type": "apiKey", "in": "query", "name": "key"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "ooc-stream", "version": version("ooc-stream")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": keys},
        "security": [{name: []} for name in keys] + [{}],
    }


def discovery(routes: Sequence[Route]) -> Json:
    """Without `rootUrl`, which depends on where the server is reached."""
    bodies, schemas = _schemas(routes, "{model}")
    methods = {
        _name(route): {
            "id": f"commentanalyzer.comments.{_name(route)}",
            "description": route.summary,
            "path": route.path.lstrip("/"),
            "httpMethod": "POST",
            "parameters": {},
            "request": bodies[route.path, "validation"],
            "response": bodies[route.path, "serialization"],
        }
        for route in routes
    }
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": "commentanalyzer:v1alpha1",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "protocol": "rest",
        "servicePath": "",
        "batchPath": "batch",
        "parameters": {name: {"type": "string", "location": "query"} for name in ("key", "alt", "fields", "quotaUser")},
        "schemas": {name: {"id": name} | _for_discovery(schema) for name, schema in schemas.items()},
        "resources": {"comments": {"methods": methods}},
    }


def _schemas(routes: Sequence[Route], reference: str) -> tuple[dict[tuple[str, JsonSchemaMode], Json], Json]:
    """Each route's references to its two bodies, and the schemas that they refer to."""
    kinds: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = []
    for route in routes:
        kinds += [(route.path, "validation", TypeAdapter(route.request))] if route.request else []
        kinds += [(route.path, "serialization", TypeAdapter(route.response))]
    found, shared = TypeAdapter.json_schemas(kinds, ref_template=reference)
    return found, shared["$defs"]


def _for_discovery(schema: Json) -> Json:
    """Discovery knows an early draft of JSON Schema, which has no unions."""
    schema = schema | schema.get("anyOf", [{}])[0]
    kept = {key: schema[key] for key in ("$ref", "type", "description") if key in schema}
    kept |= {key: _for_discovery(schema[key]) for key in ("items", "additionalProperties") if key in schema}
    if "properties" in schema:
        kept["properties"] = {name: _for_discovery(inner) for name, inner in schema["properties"].items()}
    return kept


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _name(route: Route) -> str:
    return route.path.removesuffix("/{id}").replace(":", "/").rpartition("/")[2]
