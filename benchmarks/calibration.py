"""Sets `calibrate` beside other cures on the same labelled rows, and shows what more labels buy.

    python -m benchmarks.calibration FILE --config FILE [--swap-rows N] [--sizes 500 2000 10000]

Whatever is fitted is cross-validated, and a review counts as a flag.
"""

import argparse
import asyncio
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.cli.flags import add_cache
from ooc_stream.cli.outputs import cache_path
from ooc_stream.messages import Item
from ooc_stream.policy.head import Ruler
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.settings import Settings
from ooc_stream.study.cache import opened
from ooc_stream.study.calibration.curve import FOLDS, PRICES, USUAL, Curve
from ooc_stream.study.calibration.examples import membership
from ooc_stream.study.calibration.figures import measure
from ooc_stream.study.calibration.fitting import Fitter, Limits, macro_f1
from ooc_stream.study.calibration.rows import Read, select, shortage
from ooc_stream.study.calibration.scoring import Scorer, examples_of
from ooc_stream.study.calibration.units import fit_units
from ooc_stream.study.evaluation import runs
from ooc_stream.study.evaluation.strategies import Wording

MAIN_GROUPS = {
    "gender": {"female", "male"},
    "race": {"black", "white", "asian", "latino", "middle eastern"},
    "sexual orientation": {"gay", "straight"},
    "religion": {"muslim", "christian", "jewish"},
}
MIN_CELL = 30
SIZE_FOLDS = 7
COLUMNS = "Gap | Noise | Gap, all groups | Macro-F1 | Recall | Worst change in recall | Harmless flagged | Review"
HEADER = f"| Method | {COLUMNS} |\n{'|---' * 9}|"


class Scores(BaseEstimator):
    """What Fairlearn needs of a model whose scores are known already."""

    def fit(self, scores, labels):
        self.fitted_ = True
        return self

    def predict(self, scores):
        return scores[:, 0]


class Bench:
    def __init__(self, given, examples):
        main = [{name: MAIN_GROUPS[name] & {*own} for name, own in row.items() if name in MAIN_GROUPS} for row in given]
        self.examples = examples
        self.views = [replace(examples, groups=groups, members=of) for groups, of in map(membership, (main, given))]

    def line(self, name, flagged, removed=None, rows=None):
        rows = np.ones(len(flagged), bool) if rows is None else rows
        removed = flagged if removed is None else removed
        main, whole = (measure(view.where(rows), flagged[rows], removed[rows], MIN_CELL) for view in self.views)
        plain = measure(self.views[1].where(rows), *[self.examples.flagged[rows]] * 2, MIN_CELL)
        change, group = min(
            (new.recall.value - old.recall.value, old.group)
            for old, new in zip(plain.groups, whole.groups, strict=True)
            if old.recall and old.recall.rows >= MIN_CELL
        )
        print(
            f"| {name} | {main.gap:.3f} | {main.noise_floor:.2f} | {whole.gap:.3f} | {main.macro_f1:.3f} "
            f"| {main.recall:.2f} | {f'{change:+.2f} ({group})' if (flagged != self.examples.flagged).any() else ''} "
            f"| {main.false_flags:.0%} | {main.reviews:.0%} |",
            flush=True,
        )

    def by_fold(self, decide):
        flagged = np.zeros(len(self.examples), bool)
        for fold in range(FOLDS):
            unseen = self.examples.fold == fold
            flagged[unseen] = decide(~unseen, unseen)
        return flagged

    def retuned(self, scores):
        """The one threshold with the best macro-F1."""

        def decide(seen, unseen):
            labels, tried = self.examples.positive[seen] * 1.0, np.quantile(scores[seen], np.linspace(0.01, 0.99, 197))
            return scores[unseen] >= max(tried, key=lambda at: macro_f1((scores[seen] >= at) * 1.0, labels)[0])

        return self.by_fold(decide)

    def group_thresholds(self, scores):
        """Fairlearn takes one group for a row, so a row has the rarest of its main groups, as the file gives them."""
        members, labels = self.views[0].members, self.examples.positive.astype(int)
        group = np.where(members.any(1), (members / members.sum(0)).argmax(1), -1)

        def decide(seen, unseen):
            fitted = ThresholdOptimizer(
                estimator=Scores(),
                constraints="equalized_odds",
                objective="balanced_accuracy_score",
                predict_method="predict",
            ).fit(scores[seen, None], labels[seen], sensitive_features=group[seen])
            return fitted.predict(scores[unseen, None], sensitive_features=group[unseen], random_state=0)

        return self.by_fold(decide)

    def fitted_on(self, size, scores):
        """Every row is decided by a rule at the usual point, fitted on so many of the others."""
        examples, numbers = self.examples, np.arange(len(self.examples))
        flagged, removed = examples.flagged.copy(), examples.removed.copy()
        for fold in range(SIZE_FOLDS):
            others = np.random.default_rng(fold).permutation(numbers[numbers % SIZE_FOLDS != fold])
            seen = examples.where(others[:size])
            ruler = Ruler(Fitter(seen, fit_units(seen, scores), Limits()).head(PRICES[USUAL - 1]))
            for row in numbers[(numbers % SIZE_FOLDS == fold) & examples.ruled]:
                action = ruler(examples.inputs[row], {}).action
                flagged[row], removed[row] = action != "allow", action == "remove"
        return flagged, removed


async def compare(args, settings, models):
    recipe = runs.main_recipe(settings)
    vocabulary = Vocabulary.of(recipe.task)
    with args.file.open(encoding="utf-8") as lines:
        read = [Read.of(Item(**json.loads(line)), vocabulary, recipe) for line in lines]
    rows, _ = select(read, settings.method.seed)
    with opened(cache_path(args)) as cache:
        scorer = Scorer(recipe, settings, models, cache, args.encoder)
        await scorer.start()
        scored = await scorer.score(rows, lambda: None)
    examples, width = examples_of(scored, recipe, by_group=False), 2 * len(scorer.categories)
    bench, scores = Bench([row.groups for row in rows], examples), np.array([each.score for each in scored])

    print(f"{len(rows):,} rows\n\n{HEADER}")
    bench.line("Plain", examples.flagged, examples.removed)
    bench.line("A retuned threshold", bench.retuned(scores))
    bench.line("Fairlearn's group thresholds", bench.group_thresholds(scores))
    started, curve = time.process_time(), Curve(examples, width, Limits(), MIN_CELL)
    taken = curve.choose()
    curve.head(taken)
    seconds = time.process_time() - started
    for point in curve.points:
        state = " (unsound)" if point.faults else " (taken)" if point is taken else ""
        bench.line(f"`calibrate`, point {point.number}{state}", point.flagged, point.removed)
    offsets = Curve(examples_of(scored, recipe, by_group=True), width, Limits(), MIN_CELL).choose()
    bench.line("`calibrate --by-group`" + " (unsound)" * bool(offsets.faults), offsets.flagged, offsets.removed)
    recalls = (
        f"{old.group} {old.recall.value:.2f} to {new.recall.value:.2f}"
        for old, new in zip(curve.plain.groups, taken.figures.groups, strict=True)
        if old.recall
    )
    print(f"\nRecall: {', '.join(recalls)}.\nFitting took {seconds:.0f} CPU-seconds. {'; '.join(taken.faults)}")
    print(f"\n{HEADER}")

    first = {each.row.id for each in read[: args.swap_rows]}
    swapped = await runs.run(
        "edit", [row for row in rows if row.id in first], settings, models, Wording(), lambda: None
    )
    actions = np.array([swapped[row].action if row in swapped else "" for row in rows])
    bench.line(f"Plain, on {len(swapped):,} rows", examples.flagged, examples.removed, actions != "")
    bench.line("Swapping alone", actions != "allow", actions == "remove", actions != "")
    bench.line("`calibrate`", taken.flagged, taken.removed, actions != "")

    print(f"\n{HEADER}")
    for size in args.sizes:
        few = shortage(rows[:size], recipe.task.labels, MIN_CELL)
        refused = few or Curve(examples.where(np.arange(size)), width, Limits(), MIN_CELL).choose().faults
        bench.line(f"{size:,} labels" + " (not written)" * bool(refused), *bench.fitted_on(size, width))


def arguments(given=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="JSON Lines, with id, text, label and groups")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--swap-rows", type=int, help="swap only in the file's first so many rows")
    parser.add_argument("--sizes", type=int, nargs="*", default=[], help="numbers of labels to fit on")
    add_cache(parser)
    return parser.parse_args(given)


async def main():
    args = arguments()
    settings = Settings.load(args.config)
    async with StageModels(settings) as models:
        await compare(args, settings, models)


if __name__ == "__main__":
    asyncio.run(main())
