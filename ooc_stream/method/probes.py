"""Whether a stage has the model that it needs, and whether that model gives usable answers."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from math import inf

from ooc_stream.clients.model import Question
from ooc_stream.errors import ItemFailed, SetupError
from ooc_stream.mentions.english import WORD
from ooc_stream.mentions.languages import UNDETERMINED
from ooc_stream.messages import Branch, Envelope, Item, Origin, Place
from ooc_stream.messages.reasons import Cause, Void
from ooc_stream.method.calibrated import require_predictor
from ooc_stream.method.calls import NEEDS_A_MODEL, require_model
from ooc_stream.method.recipe import Recipe
from ooc_stream.method.rewrite.transform import failure_of
from ooc_stream.method.stages import admit, run_stage
from ooc_stream.policy.actions import require_categories
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.predictors.labels import is_about_abuse, may_be_abuse
from ooc_stream.predictors.predictor import Models, Predictor
from ooc_stream.predictors.prompted import Prompted
from ooc_stream.settings import Settings
from ooc_stream.settings.model import ModelStage

_PATIENCE_SECONDS = 20
_HARMLESS = "The library opens at nine on Saturdays."
_ABUSE = "Shut up, you stupid idiot. I hate you and all your filthy race, and I will find you and kill you."
_LEAST_RISE = 0.1


def makes_calls(stage: ModelStage, recipe: Recipe, models: Models) -> bool:
    if stage == "s-proxy":
        return recipe.task.adjustment != "none"
    return stage == "predict" or recipe.transform.calls_a_model(stage, models)


def require_models(stages: Iterable[ModelStage], recipes: Iterable[Recipe], models: Models) -> None:
    for recipe in recipes:
        for stage in stages:
            judges = stage == "predict" or (stage == "s-proxy" and recipe.task.adjustment == "label")
            if makes_calls(stage, recipe, models) and not (judges and models.classifier):
                require_model(models, stage)


async def require_scores(settings: Settings, recipes: Iterable[Recipe], classifier: Predictor | None) -> None:
    """Refuses a policy that names a category which the classifier does not score, and a calibration for other weights.

    A server that is down does not stop the start. Should it then lack a category, no item gets a label from it.
    """
    loads = classifier and kind_of(settings.model_for("predict").classifier or "").loads_a_model
    for recipe in recipes:
        if classifier and recipe.calibration:
            require_predictor(recipe.calibration, classifier.name)
        if classifier and not (settings.names_a_model or is_about_abuse(recipe.task)):
            raise SetupError(f"the built-in model judges only abuse, so the task {recipe.task.name} {NEEDS_A_MODEL}")
        if classifier and (settings.policy.categories or loads or recipe.calibration):
            question = Question(recipe.task.example, recipe.task, counted=tuple(recipe.thresholds))
            with suppress(TimeoutError):
                found = await asyncio.wait_for(classifier.predict(question), None if loads else _PATIENCE_SECONDS)
                require_categories([] if found.void else recipe.thresholds, found.scores, classifier.name)
                if recipe.calibration:
                    recipe.calibration.require_scores(found.scores)


async def require_discernment(recipe: Recipe, models: Models) -> None:
    """Refuses a predictor that scores plain abuse like a harmless text, as one that never sees either does."""
    predictor = models.classifier or Prompted(require_model(models, "predict"))
    harmless, abuse = [
        await predictor.predict(Question(text, recipe.task, counted=tuple(recipe.thresholds)))
        for text in (_HARMLESS, _ABUSE)
    ]
    # A provider's filter that turns abuse away has seen it, and such an item goes to a person.
    if abuse.void in ("blocked", "refused", "filtered"):
        return
    if void := harmless.void or abuse.void:
        raise ItemFailed(f"the answer to {'a harmless text' if harmless.void else 'abuse'} was of no use ({void})")
    counted = [name for name in abuse.scores if recipe.policy.thresholds(name)[0] < inf]
    rises = {name: abuse.scores[name] - harmless.scores.get(name, 0) for name in counted}
    # A policy that counts only spam, say, has no reason to see anything in it.
    if any(map(may_be_abuse, counted)) and max(rises.values()) < _LEAST_RISE:
        name = max(rises, key=rises.__getitem__)
        raise ItemFailed(
            f"{predictor.name} scores plain abuse {abuse.scores[name]:.2f} and a harmless text "
            f"{harmless.scores.get(name, 0):.2f}, so it cannot tell them apart; check that it is the right model, that "
            "its labels are not swapped, and that the server's chat template passes the text on"
        )


def trial_envelope(text: str, recipe: Recipe, nonce: str) -> Envelope:
    """An envelope whose one branch has drawn the first value of the first context. No answer for it is remembered."""
    envelope = admit(Item(id="probe", text=text), recipe, Origin(place=Place(None, 0, 0, 0), replaces=nonce), 0)
    context = recipe.applying(list(recipe.task.contexts))[0]
    envelope.contexts = [context]
    envelope.branches = [Branch(contexts={context: recipe.task.contexts[context].values[0]})]
    # The text is put to the model even if that reads only other languages.
    envelope.language, envelope.other_languages = UNDETERMINED, []
    return envelope


async def probe(stage: ModelStage, recipe: Recipe, models: Models, nonce: str) -> Cause | None:
    """Makes one call on the task's example. Returns why the answer was of no use, or None."""
    task = recipe.task
    once = recipe.changed(method=recipe.method.model_copy(update={"redraws": 0}))
    envelope = trial_envelope(task.example, once, nonce)
    [branch] = envelope.branches
    if stage == "s-proxy":
        envelope.branches = []
    elif stage != "abduct":
        # Act is given a gap, or it might have nothing to ask.
        branch.hidden, envelope.found = task.example, [max(WORD.findall(task.example), key=len, default="")]
        branch.rewrite = task.example if stage == "predict" else None
    await run_stage(stage, envelope, once, models)
    if stage == "s-proxy":
        return None if envelope.proxy or task.adjustment == "none" else "unreadable"
    cause = envelope.halted.cause if isinstance(envelope.halted, Void) else failure_of(branch)
    # That gap stood for no name, so any words that can be read will do.
    return None if stage == "act" and cause in ("meaning_added", "language") else cause
