"""Turns a user's record into an envelope."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from ooc_stream.audit.join.inference import with_inferred_groups
from ooc_stream.errors import BadInput
from ooc_stream.messages import Envelope, Forget, Item, Label, Origin, Place, read_record
from ooc_stream.messages.fields import MAX_RECORD_BYTES
from ooc_stream.messages.place import in_milliseconds
from ooc_stream.method.draws import uniform
from ooc_stream.method.recipe import Recipe
from ooc_stream.method.stages import admit
from ooc_stream.predictors.predictor import Models
from ooc_stream.runtime.bus import ORIGIN_HEADER, Out, Output, Record, asking, to_ledger
from ooc_stream.runtime.handlers.aside import aside_if_long
from ooc_stream.runtime.handlers.resources import StageResources

_CREDIBLE_SECONDS = 86400


async def take_in(record: Record, resources: StageResources, outputs: list[Output]) -> Envelope | None:
    """Labels, groups and requests to forget leave here. The envelope goes on without them."""
    kafka = resources.settings.kafka
    message: Any = record.value
    if isinstance(message, bytes):
        # An item that enters again has its task's name added, which must not put it over the limit.
        message = read_record(Item, message, MAX_RECORD_BYTES + (2048 if record.topic == "replays" else 0))
    if isinstance(message, Forget):
        value, headers = resources.pack(message), asking(_asked_at(record))
        # Outputs go one at a time. Vote's is first, or the id's next text could overtake it and be forgotten too.
        outputs += [to_ledger(message.id, Forget, value, headers), Out("labels", message.id, value, headers)]
        return None
    if kafka.shadow_of and uniform("shadow", message.id) >= kafka.shadow_share:
        return None
    recipe, origin = recipe_for(message, resources.recipes), origin_of(record, message.revision)
    now = time.time()
    # A time in the future is a wrong clock's, and one before the horizon is the date of a backfilled text.
    stamped = in_milliseconds(record.time_ms) / 1000
    received_at = stamped if now - kafka.ledger_horizon.total_seconds() < stamped < now else now

    labelled_at = datetime.fromtimestamp(min(now, origin.place.time_ms / 1000), UTC)

    async def admitted(_: Models) -> tuple[Envelope, Label | None]:
        label = message.for_auditor()
        if resources.settings.audit.infer_groups:
            label = with_inferred_groups(label, message.id, message.text, recipe.task)
        return admit(message, recipe, origin, received_at), label

    envelope, label = await aside_if_long(message, resources.models, admitted)
    if label:
        label.task, label.revision, label.text_hash = recipe.task.name, message.revision, envelope.text_hash
        label.labelled_at = labelled_at
        outputs.append(Out("labels", message.id, resources.pack(label)))
    envelope.seen_at = origin.seen_at or now
    return envelope


def _asked_at(record: Record) -> float:
    """A request covers the texts published before it, so a time that is not credible must not narrow it."""
    now, stamped = time.time(), in_milliseconds(record.time_ms) / 1000
    return stamped if now - _CREDIBLE_SECONDS < stamped < now else now


def recipe_for(item: Item, recipes: dict[str, Recipe]) -> Recipe:
    if item.task is None:
        return next(iter(recipes.values()))
    if item.task not in recipes:
        raise BadInput(f"unknown task; use one of {', '.join(recipes)}, or add it to `tasks` in the configuration")
    return recipes[item.task]


def origin_of(record: Record, revision: int | None) -> Origin:
    if record.topic == "replays":
        with suppress(KeyError, ValidationError):
            origin = Origin.model_validate_json(dict(record.headers)[ORIGIN_HEADER])
            origin.place = origin.place if revision is None else origin.place._replace(revision=revision)
            return origin
    return Origin(place=Place(revision, in_milliseconds(record.time_ms), record.partition, record.offset))
