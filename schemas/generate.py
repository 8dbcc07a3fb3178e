"""Writes the JSON Schemas and the AsyncAPI document in this folder from the message models: `make schemas`."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from ooc_stream.messages import FORMAT, DeadLetter, Envelope, Forget, Item, Label, Trace, Verdict
from ooc_stream.messages.audit import Alert, Report
from ooc_stream.messages.decision import Decision
from ooc_stream.messages.event import Event
from ooc_stream.messages.outcome import Outcome
from schemas import configuration

FOLDER = Path(__file__).parent

MESSAGES: dict[str, type[BaseModel]] = {
    "item": Item,
    "label": Label,
    "forget": Forget,
    "verdict": Verdict,
    "decision": Decision,
    "event": Event,
    "outcome": Outcome,
    "trace": Trace,
    "dead-letter": DeadLetter,
    "envelope": Envelope,
    "report": Report,
    "alert": Alert,
}
_WRITTEN_BY_USERS = (Item, Label, Forget, Event)


class Channel(NamedTuple):
    messages: tuple[str, ...]
    actions: tuple[str, ...]
    """What ooc-stream does with the topic."""
    description: str


_BETWEEN_STAGES = ("rounds", "abduct", "act", "predict", "vote")
CHANNELS = {
    "items": Channel(("item", "forget"), ("receive",), "Texts to judge, and requests to forget one."),
    "labels": Channel(("label", "forget"), ("receive", "send"), "True labels and groups, for the auditor."),
    "verdicts": Channel(("verdict",), ("send",), "One verdict for each text. Read it with read_committed."),
    "decisions": Channel(("decision",), ("send",), "Moderators' decisions. Read it with read_committed."),
    "events": Channel(("event",), ("receive",), "The site's own decisions, appeals and users' reports."),
    "outcomes": Channel(("outcome",), ("send",), "Each change of what stands. Read it with read_committed."),
    "traces": Channel(("trace",), ("send",), "How each verdict came about. It holds the text."),
    "dead-letters": Channel(("dead-letter",), ("send",), "Records that could not be judged."),
    "audit": Channel(("report",), ("send",), "The auditor's figures over its window."),
    "alerts": Channel(("alert",), ("send",), "Each alert as it fires and resolves."),
    "replays": Channel(("item",), ("receive", "send"), "Internal: items that enter a second time."),
} | dict.fromkeys(_BETWEEN_STAGES, Channel(("envelope",), ("receive", "send"), "Internal: work between two stages."))


def documents() -> dict[str, str]:
    """Each file's name and content."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    found = {
        f"{name}.schema.json": dialect | model.model_json_schema(mode=_mode(model)) for name, model in MESSAGES.items()
    }
    found["asyncapi.json"] = _asyncapi()
    return {name: json.dumps(document, indent=2) + "\n" for name, document in found.items()}


def _mode(model: type[BaseModel]) -> JsonSchemaMode:
    return "validation" if model in _WRITTEN_BY_USERS else "serialization"


def _asyncapi() -> dict[str, Any]:
    payloads, schemas = models_json_schema(
        [(model, _mode(model)) for model in MESSAGES.values()], ref_template="#/components/schemas/{model}"
    )
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "ooc-stream",
            "version": str(FORMAT),
            "description": "Fair moderation verdicts on Kafka. The version is that of the message format.",
        },
        "defaultContentType": "application/json",
        "channels": {
            name: {
                "address": f"{{prefix}}.{name}",
                "description": channel.description,
                "parameters": {"prefix": {"$ref": "#/components/parameters/prefix"}},
                "messages": {message: {"$ref": f"#/components/messages/{message}"} for message in channel.messages},
            }
            for name, channel in CHANNELS.items()
        },
        "operations": {
            f"{action}-{name}": {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
            for name, channel in CHANNELS.items()
            for action in channel.actions
        },
        "components": {
            "parameters": {"prefix": {"description": "The setting kafka.topic_prefix.", "default": "ooc"}},
            "messages": {name: {"payload": payloads[model, _mode(model)]} for name, model in MESSAGES.items()},
            "schemas": _draft_7(schemas["$defs"]),
        },
    }


def _draft_7(node: Any) -> Any:
    """AsyncAPI's schemas follow an older draft, which spells a tuple differently."""
    if isinstance(node, dict):
        return {"items" if key == "prefixItems" else key: _draft_7(value) for key, value in node.items()}
    return [_draft_7(value) for value in node] if isinstance(node, list) else node


if __name__ == "__main__":
    for name, content in documents().items():
        (FOLDER / name).write_text(content)
    configuration.PATH.write_text(configuration.page())
