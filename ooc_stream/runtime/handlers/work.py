"""Runs a stage that calls a model, and runs it again if the model was broken."""

from contextlib import suppress
from functools import partial

from ooc_stream import metrics
from ooc_stream.errors import ItemFailed, SetupError
from ooc_stream.messages import Envelope
from ooc_stream.messages.reasons import Review
from ooc_stream.method.calls import needs
from ooc_stream.method.probes import require_models
from ooc_stream.method.recipe import Recipe
from ooc_stream.method.stages import run_stage
from ooc_stream.runtime.breaker import Breaker
from ooc_stream.runtime.handlers.aside import aside_if_long
from ooc_stream.runtime.handlers.resources import StageResources
from ooc_stream.settings.model import ModelStage


async def work(
    stage: ModelStage, envelope: Envelope, recipe: Recipe, resources: StageResources, breaker: Breaker | None
) -> None:
    _require_fit(stage, recipe, resources)
    if stage == "s-proxy" and resources.admit_one:
        await resources.admit_one()
    worked = [branch for branch in envelope.branches if needs(branch) == stage]
    while True:
        if breaker:
            await breaker.wait()
        try:
            await aside_if_long(envelope, resources.models, partial(run_stage, stage, envelope, recipe))
        except ItemFailed:
            if breaker and await breaker.was_broken(True, recipe):
                continue
            raise
        if stage == "s-proxy":
            # A language that the model cannot read says nothing of whether it works.
            unread = envelope.halted == Review.LANGUAGE or (envelope.backup and envelope.backup.role == "language")
            failed = envelope.proxy is None and recipe.task.adjustment != "none" and not unread
        else:
            failed = bool(envelope.halted or (worked and all(branch.void for branch in worked)))
        if not (breaker and await breaker.was_broken(failed, recipe)):
            break
        if stage == "s-proxy" or not worked:
            envelope.branches, envelope.slotted, envelope.halted = [], None, None
        for branch in worked:
            branch.void = None
    for branch in worked:
        if branch.void:
            metrics.VOID_BRANCHES.labels(stage, branch.void.cause).inc()


def _require_fit(stage: ModelStage, recipe: Recipe, resources: StageResources) -> None:
    """This process's own recipes were checked at its start. An item under way may have an earlier set-up's."""
    if resources.recipes.get(recipe.task.name) is recipe:
        return
    with suppress(SetupError):
        require_models([stage], [recipe], resources.models)
        if not (stage == "predict" and resources.models.classifier and recipe.task.negative is None):
            return
    raise ItemFailed("it began under settings that need a model which this worker lacks; replay it to start afresh")
