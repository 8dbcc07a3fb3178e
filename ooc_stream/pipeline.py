"""The Python API: all five stages in this process, on the in-process bus."""

import asyncio
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, Self

from ooc_stream import logs
from ooc_stream.errors import ItemFailed, OocError, SetupError, Stuck
from ooc_stream.messages import DeadLetter, Envelope, Item, Label, Place, Trace, Verdict, validate
from ooc_stream.messages.inputs import whole_characters
from ooc_stream.method.fallback import unprotected, unread
from ooc_stream.method.probes import require_models, require_scores
from ooc_stream.method.recipe import Recipe, load_recipes
from ooc_stream.predictors.predictor import Models
from ooc_stream.predictors.stage_models import MODEL_STAGES, StageModels
from ooc_stream.predictors.turns import Haste
from ooc_stream.predictors.turns import haste as current_haste
from ooc_stream.runtime.bus import INPUTS, Final, Handle, Out, Output, Record
from ooc_stream.runtime.handlers import Handler, StageResources
from ooc_stream.runtime.handlers.intake import recipe_for
from ooc_stream.runtime.memory import MemoryBus
from ooc_stream.runtime.stopping import end
from ooc_stream.runtime.worker import Worker
from ooc_stream.settings import Settings, merged
from ooc_stream.settings.audit import AuditSettings
from ooc_stream.settings.kafka import KafkaSettings


@dataclass(slots=True)
class _Inside:
    """An item from when it is submitted until its future is done, for whatever reason."""

    decided: asyncio.Future[Trace]
    labels: list[Label]
    haste: Haste | None
    envelope: Envelope | None = None
    working: asyncio.Task[Any] | None = None
    timer: asyncio.TimerHandle | None = None


def _expire(inside: _Inside, item: Item, recipe: Recipe, place: Place) -> None:
    if inside.decided.done():
        return
    if not inside.envelope and (label := item.for_auditor(datetime.now(UTC))):
        inside.labels.append(label.model_copy(update={"task": recipe.task.name}))
    inside.decided.set_result(unprotected(inside.envelope or unread(item, recipe, place), recipe, time.time()))


class Pipeline:
    """Use it as `async with Pipeline(...) as pipeline`, and call `decide` from as many tasks as you like.

    Give it a `Settings` or a configuration file's path, and any setting as a keyword in the file's shape, such as
    `model={"name": "local"}`.
    """

    def __init__(
        self,
        settings: Settings | str | Path | None = None,
        models: Models | None = None,
        *,
        config: str | Path | None = None,
        recipes: dict[str, Recipe] | None = None,
        infers_groups: bool = False,
        **overrides: Any,
    ) -> None:
        if isinstance(overrides.get("model"), str):
            overrides["model"] = {"name": overrides["model"]}
        if not isinstance(settings, Settings):
            settings = Settings.load(settings or config, **overrides)
        elif overrides:
            settings = Settings.checked(merged(settings.model_dump(exclude_unset=True), overrides), "configuration")
        self.settings = settings
        self.recipes = recipes or load_recipes(settings)
        self._by_version = {recipe.version: recipe for recipe in self.recipes.values()}
        self._models, self._infers_groups = models, infers_groups and settings.audit.infer_groups
        self._exits = AsyncExitStack()
        self._bus: MemoryBus | None = None
        self._broken: Stuck | None = None
        self._inside: dict[int, _Inside] = {}
        self.capacity = len(MODEL_STAGES) * settings.worker.max_in_flight
        """How many items are inside at most. Further calls wait their turn."""
        self._room = asyncio.Semaphore(self.capacity)

    async def __aenter__(self) -> Self:
        logs.level.set(self.settings.worker.log_level)
        async with AsyncExitStack() as exits:
            models = self._models or await exits.enter_async_context(StageModels(self.settings))
            require_models(MODEL_STAGES, self.recipes.values(), models)
            await require_scores(self.settings, self.recipes.values(), models.classifier)
            # A shadow's share is of a topic. Here every item was asked for, and its caller waits.
            own = {"kafka": KafkaSettings(), "audit": AuditSettings(infer_groups=self._infers_groups)}
            whole = self.settings.model_copy(update=own)
            resources = StageResources(whole, self.recipes, models, self._recipe_of, votes_in_place=True)
            self._broken = None
            self._bus, never = MemoryBus(self._finish), asyncio.Event()
            for stage, topics in INPUTS.items():
                handle = self._reporting(Handler(stage, resources))
                running = asyncio.create_task(
                    Worker(self._bus.link(topics), handle, self.settings.worker.max_in_flight).run(never, 0)
                )
                running.add_done_callback(self._supervise)
                exits.push_async_callback(end, [running])
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._bus = None
        self._fail_all(SetupError("the pipeline was closed before this item was decided"))
        await self._exits.aclose()

    async def decide(self, item: str | Item, /, **fields: Any) -> Verdict:
        """The verdict on a text, with any other field of an item as a keyword.

        Raises `BadInput` for a text past the limits, `ItemFailed` if it keeps failing while others pass, and
        `SetupError` if the model has never answered and the set-up looks wrong. Otherwise it waits out an outage.
        If it is cancelled, the item makes no further call.
        """
        return (await self.trace(item, **fields)).verdict

    async def trace(self, item: str | Item, /, **fields: Any) -> Trace:
        """As `decide`, with the rewrites."""
        if not isinstance(item, Item):
            text = whole_characters(item) if isinstance(item, str) else item
            item = validate(Item, {"id": "text", "text": text} | fields)
        async with self._room:
            return await self.submit(item)

    @property
    def running(self) -> bool:
        return bool(self._bus) and not self._broken

    def submit(
        self, item: Item, *, haste: Haste | None = None, labels: list[Label] | None = None
    ) -> asyncio.Future[Trace]:
        """Starts an item at once. The caller keeps within `capacity`, and may cancel the future to stop the item.

        If it is not decided when `haste` is due, its verdict is marked `unprotected` and leaves it to a person.
        What intake has for the auditor is added to `labels`, with the groups in the text if `infers_groups` is set.
        """
        if self._bus is None:
            raise SetupError("the pipeline is not running; use it as `async with Pipeline(...) as pipeline`")
        if self._broken:
            raise self._broken
        recipe = recipe_for(item, self.recipes)
        loop, offset = asyncio.get_running_loop(), self._bus.publish(Out("items", item.id, item))
        self._inside[offset] = inside = _Inside(loop.create_future(), [] if labels is None else labels, haste)
        if haste and haste.due < inf:
            place = Place(item.revision, int(time.time() * 1000), 0, offset)
            inside.timer = loop.call_later(haste.due - time.monotonic(), _expire, inside, item, recipe, place)
        inside.decided.add_done_callback(partial(self._leave, offset))
        return inside.decided

    async def _recipe_of(self, version: str) -> Recipe:
        return self._by_version[version]

    def _undecided(self, offset: int) -> _Inside | None:
        inside = self._inside.get(offset)
        return None if inside is None or inside.decided.done() else inside

    def _finish(self, final: Final) -> None:
        message = final.message
        assert isinstance(message, Trace | DeadLetter)
        if not (inside := self._undecided(message.place.offset)):
            return
        if isinstance(message, Trace):
            inside.decided.set_result(message)
        else:
            inside.decided.set_exception(ItemFailed(f"{message.stage}: {message.cause}"))

    def _leave(self, offset: int, _: object) -> None:
        inside = self._inside.pop(offset)
        if inside.timer:
            inside.timer.cancel()
        if inside.working:
            inside.working.cancel()

    def _reporting(self, handler: Handler) -> Handle:
        async def handle(record: Record) -> list[Output]:
            message = record.value
            offset = message.place.offset if isinstance(message, Envelope | DeadLetter) else record.offset
            if not (inside := self._undecided(offset)):
                return []
            inside.working = asyncio.current_task()
            current_haste.set(inside.haste)
            try:
                outputs = await handler(record)
            except (SetupError, Stuck) as error:
                self._fail_all(error)
                return []
            finally:
                inside.working = None
            for value in (output.value for output in outputs if isinstance(output, Out)):
                if isinstance(value, Label):
                    inside.labels.append(value)
                elif isinstance(value, Envelope):
                    inside.envelope = value
            return outputs

        return handle

    def _supervise(self, worker: asyncio.Task[None]) -> None:
        """Without one of its stages the pipeline can finish nothing, so every call ends, now and later."""
        if not worker.cancelled() and (error := worker.exception()):
            self._broken = Stuck(f"a stage of the pipeline has failed ({logs.whereabouts(error)}); open a new pipeline")
            self._fail_all(self._broken)

    def _fail_all(self, error: OocError) -> None:
        for inside in self._inside.values():
            if not inside.decided.done():
                inside.decided.set_exception(error)
