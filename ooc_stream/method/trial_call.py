"""Tries one stage's model on a harmless text, and the predictor on abuse too, and says what to change if that fails."""

import time

from ooc_stream.errors import ItemFailed
from ooc_stream.method.probes import makes_calls, probe, require_discernment, require_scores
from ooc_stream.method.recipe import Recipe
from ooc_stream.predictors.labels import is_about_abuse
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
