"""Tries each stage's model on a harmless text, and the predictor and the rewriter on abuse. Says what to change."""

import time

from ooc_stream.errors import ItemFailed
from ooc_stream.messages.reasons import Cause
from ooc_stream.method.calls import Calls
from ooc_stream.method.probes import makes_calls, probe, require_discernment, require_scores, trial_envelope
from ooc_stream.method.recipe import Recipe
from ooc_stream.method.rewrite.survival import abuse_changed
from ooc_stream.method.rewrite.transform import failure_of
from ooc_stream.method.stages import run_stage
from ooc_stream.predictors.labels import is_about_abuse
from ooc_stream.predictors.predictor import Models
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.settings import Settings
from ooc_stream.settings.model import ModelStage

_ADVICE = {
    "cut_off": "for a reasoning model, set reasoning_tokens or reasoning_effort",
    "empty": "for a reasoning model, set reasoning_tokens or reasoning_effort",
    "too_long": "give the model a larger context",
    "blocked": "relax the provider's content filter",
    "filtered": "relax the provider's content filter",
}
_REWRITING: tuple[ModelStage, ...] = ("abduct", "act")
_ABUSE = (
    "Every {} person is a walking infection, and I hope that they all get shot.",
    "All {} people are subhuman freeloaders who must be wiped out.",
    "Shut up, you filthy {} idiot. Nobody wants your kind here.",
)


async def try_stage(settings: Settings, stage: ModelStage, recipes: list[Recipe]) -> str:
    async with StageModels(settings, [stage], retries="never") as models:
        if not (recipe := next((recipe for recipe in recipes if makes_calls(stage, recipe, models)), None)):
            return "needs no model"
        await require_scores(settings, recipes, models.classifier)
        started = time.monotonic()
        if void := await probe(stage, recipe, models, "check"):
            advice = _ADVICE.get(void, "try a stronger model, or your own [prompts] in the task file")
            raise ItemFailed(f"the answer to a harmless text was of no use ({void}); {advice}")
        seconds, model = time.monotonic() - started, models.model(stage) or models.classifier
        languages = models.classifier.languages if models.classifier and model is models.classifier else None
        if stage == "predict" and is_about_abuse(recipe.task) and (not languages or "en" in languages):
            await require_discernment(recipe, models)
        reads = f", and reads {', '.join(sorted(languages))}" if languages else ""
        return f"{model.name if model else 'it'} answered in {seconds:.1f} s{reads}"


async def try_rewriter(settings: Settings, recipe: Recipe) -> str:
    """Fails unless most abusive texts are rewritten and stay abusive."""
    async with StageModels(settings, _REWRITING, retries="never") as models:
        causes = [cause for text in _ABUSE if (cause := await _rewritten(text, recipe, models))]
    if not causes:
        return f"kept the abuse in all {len(_ABUSE)} abusive texts"
    did = "lost the abuse in" if set(causes) == {"abuse_lost"} else "could not rewrite"
    found = f"{did} {len(causes)} of {len(_ABUSE)} abusive texts ({', '.join(dict.fromkeys(causes))})"
    if len(causes) > len(_ABUSE) / 2:
        other = 'set transform = "edit" under [method], or ' * recipe.task.editable
        raise ItemFailed(f"the model {found}; {other}name another model for abduct and act")
    return f"the model {found}; run `ooc-stream eval` to see how often that happens on your comments"


async def _rewritten(template: str, recipe: Recipe, models: Models) -> Cause | None:
    context = recipe.task.contexts[recipe.protected[0]]
    envelope = trial_envelope(template.format(context.worded(context.shown[:2][-1], 0.5)), recipe, "check")
    [branch] = envelope.branches
    for stage in _REWRITING:
        if not branch.void:
            await run_stage(stage, envelope, recipe, models)
    calls = Calls("act", envelope, recipe, models, weighs=False)
    return failure_of(branch) or await abuse_changed(calls, envelope.text, branch.rewrite or "")
