"""Runs every strategy with every model on one sample."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import NamedTuple

from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.figures.acceptance import Limits
from ooc_stream.messages.fields import tidy
from ooc_stream.method.probes import require_scores
from ooc_stream.predictors.predictor import Models
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.settings import Settings
from ooc_stream.study.cache import Cache, CachedModels
from ooc_stream.study.evaluation import runs, scoring, strategies
from ooc_stream.study.evaluation.advice import Adviser
from ooc_stream.study.evaluation.diagnosis import diagnose
from ooc_stream.study.evaluation.estimate import Estimator
from ooc_stream.study.evaluation.results import Evaluation, Example, Result, Spending
from ooc_stream.study.evaluation.sample import Sample
from ooc_stream.study.rows import LabelledText, changed, main_recipe
from ooc_stream.study.running import Progress

_EXAMPLES = 6


class Step(NamedTuple):
    """One pass over the rows."""

    model: str
    strategy: str
    run: int


@dataclass
class Experiment:
    contenders: Mapping[str, Settings]
    """By the model's name. They differ only in their models."""
    sample: Sample
    asked: Sequence[str]
    repeats: int
    wording: strategies.Wording
    fitted: Collection[LabelledText]
    """The rows that the calibration was fitted on."""

    def __post_init__(self) -> None:
        self.recipe = main_recipe(next(iter(self.contenders.values())))
        self.notes = list(self.sample.notes)
        named = {name for row in self.sample.rows for name in row.categories or ()}
        if named and (unnamed := [name for name in self.recipe.thresholds if tidy(name) not in named]):
            self.notes.append(f"No label in the sample names {', '.join(unnamed)}; check that the file spells it so.")
        self.steps: list[Step] = []
        for model, settings in self.contenders.items():
            names, notes = strategies.choose(self.asked, main_recipe(settings), settings)
            notes += _price_notes(settings)
            self.notes += [note for note in notes if note not in self.notes]
            for name in names:
                count = self.repeats if strategies.samples_its_text(name) else 1
                self.steps += [Step(model, name, number) for number in range(1, count + 1)]

    async def run(
        self, cache: Cache | None, progress: Progress, on_run: Callable[[Step, runs.Run], None]
    ) -> Evaluation:
        """Without a cache it is a dry run, which makes no call."""
        sample = self.sample
        found = Evaluation(
            task=self.recipe.task.name,
            positive=self.recipe.task.positive,
            dry_run=cache is None,
            rows=len(sample.rows),
            balanced_rows={name: len(rows) for name, rows in sample.balanced.items()},
            f1_rows=len(sample.random),
            rows_left=sample.left,
            fitted_rows=sum(row in self.fitted for row in sample.rows),
            notes=self.notes,
        )
        for model, given in self.contenders.items():
            # The pipeline's own memory of replies would make a strategy look cheaper for what ran before it.
            settings = changed(given, "worker", cache_megabytes=0)
            async with AsyncExitStack() as exits:
                models: Models = Estimator(settings, main_recipe(settings).thresholds)
                if cache:
                    models = CachedModels(await exits.enter_async_context(StageModels(settings)), settings, cache)
                    await require_scores(settings, [main_recipe(settings)], models.classifier)
                else:
                    settings = changed(settings, "method", lazy=False)
                done: dict[str, list[runs.Run]] = {}
                for step in (step for step in self.steps if step.model == model):
                    seeded = changed(settings, "method", seed=settings.method.seed + step.run - 1)
                    with progress(f"{model}: {step.strategy}, run {step.run}", found.rows) as tick:
                        run = await runs.run(step.strategy, sample.rows, seeded, models, self.wording, tick)
                    done.setdefault(step.strategy, []).append(run)
                    on_run(step, run)
                found.models[model] = {
                    name: await self._result(model, name, own, models) if cache else scoring.spending(own)
                    for name, own in done.items()
                }
            found.examples += [example for name, own in done.items() for example in _examples(model, name, own[0])]
        found.strategies = next(iter(found.models.values()))
        if cache:
            audit = next(iter(self.contenders.values())).audit
            limits, speaker = Limits(audit.tolerance, audit.min_cell), Vocabulary.of(self.recipe.task).speaker
            found.recommendation = Adviser(found, limits, speaker).recommend()
        return found

    async def _result(self, model: str, strategy: str, own: list[runs.Run], models: Models) -> Result | Spending:
        policy = main_recipe(self.contenders[model]).policy
        result = scoring.score(own, self.sample, self.recipe.task.positive, policy, model, strategy)
        if strategy in strategies.METHODS:
            result.diagnosis = await diagnose(own, self.sample, result, self.recipe, models.model("abduct"))
        return result


def _price_notes(settings: Settings) -> list[str]:
    usual = settings.model
    return [
        f"[stages.{stage}] names {own.name} and no price, so it is costed as {usual.name}; give it its own prices."
        for stage, own in settings.stages.items()
        if own.name not in (None, usual.name) and usual.input_price and "input_price" not in own.model_fields_set
    ]


def _examples(model: str, strategy: str, run: runs.Run) -> list[Example]:
    """Half are verdicts that overturned the baseline, if there are enough."""
    found = [
        Example(model=model, strategy=strategy, row=row, verdict=trace.verdict, branch=branch)
        for row, answer in run.items()
        if (trace := answer.trace)
        and (branch := next((b for b in trace.branches if b.rewrite not in (None, row.text)), None))
    ]
    overturned = [e for e in found if e.verdict.baseline and e.verdict.action != e.verdict.baseline_action]
    overturned = overturned[: _EXAMPLES // 2]
    return overturned + [each for each in found[:_EXAMPLES] if each not in overturned][: _EXAMPLES - len(overturned)]
