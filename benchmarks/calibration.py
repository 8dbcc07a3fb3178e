"""Sets `calibrate` beside other cures on the same labelled rows, and shows what more labels buy.

    python -m benchmarks.calibration FILE --config FILE [--swap-rows N] [--sizes 500 2000 10000]

Whatever is fitted is cross-validated, and a review counts as a flag.
"""

import argparse
import asyncio
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

from ooc_stream.cli.outputs import cache_path
from ooc_stream.cli.progress import progress
from ooc_stream.cli.source import say
from ooc_stream.figures.acceptance import Limits
from ooc_stream.messages import Item
from ooc_stream.policy.actions import ACTIONS
from ooc_stream.policy.head import Ruler
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.settings import Settings
from ooc_stream.study.cache import opened
from ooc_stream.study.calibration.choice import Chooser
from ooc_stream.study.calibration.curve import PRICES, USUAL
from ooc_stream.study.calibration.examples import REMOVE, membership
from ooc_stream.study.calibration.figures import Yardstick
from ooc_stream.study.calibration.fitting import Fitter, macro_f1
from ooc_stream.study.calibration.rows import select
from ooc_stream.study.calibration.scoring import Scorer
from ooc_stream.study.calibration.units import fit_units
from ooc_stream.study.folds import FOLDS
from ooc_stream.study.rows import RowReader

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


def main_groups(row):
    return {name: sorted(MAIN_GROUPS[name] & {*own}) for name, own in row.groups.items() if name in MAIN_GROUPS}


class Bench:
    def __init__(self, examples, task):
        self.examples, self.task = examples, task
        self.main = replace(examples, rows=np.array([replace(row, groups=main_groups(row)) for row in examples.rows]))

    def line(self, name, actions, rows=None):
        rows = self.examples.fair if rows is None else rows & self.examples.fair
        main, whole = (Yardstick(view.where(rows), self.task, Limits()) for view in (self.main, self.examples))
        plain, main, whole = whole.today, main.assess(actions[rows]).figures, whole.assess(actions[rows]).figures
        change, group = min(
            (new.recall.value - old.recall.value, old.group)
            for old, new in zip(plain.groups, whole.groups, strict=True)
            if old.recall and old.recall.rows >= MIN_CELL
        )
        print(
            f"| {name} | {main.gap:.3f} | {main.noise_floor:.2f} | {whole.gap:.3f} | {main.macro_f1:.3f} "
            f"| {main.recall:.2f} | {f'{change:+.2f} ({group})' if (actions != self.examples.today).any() else ''} "
            f"| {main.false_flags:.0%} | {main.reviews:.0%} |",
            flush=True,
        )

    def by_fold(self, decide):
        flagged = np.zeros(len(self.examples), bool)
        for fold in range(FOLDS):
            unseen = self.examples.fold == fold
            flagged[unseen] = decide(~unseen, unseen)
        return REMOVE * flagged

    def retuned(self, scores):
        """The one threshold with the best macro-F1."""

        def decide(seen, unseen):
            labels, tried = self.examples.positive[seen] * 1.0, np.quantile(scores[seen], np.linspace(0.01, 0.99, 197))
            return scores[unseen] >= max(tried, key=lambda at: macro_f1((scores[seen] >= at) * 1.0, labels)[0])

        return self.by_fold(decide)

    def group_thresholds(self, scores):
        """Fairlearn takes one group for a row, so a row has the rarest of its main groups, as the file gives them."""
        members, labels = membership([row.groups for row in self.main.rows])[1], self.examples.positive.astype(int)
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
        actions = examples.today.copy()
        for fold in range(SIZE_FOLDS):
            unseen = examples.family % SIZE_FOLDS == fold
            seen = examples.where(np.random.default_rng(fold).permutation(numbers[~unseen])[:size])
            ruler = Ruler(Fitter(seen, fit_units(seen, scores), Limits()).head(PRICES[USUAL - 1]))
            for row in numbers[unseen & examples.ruled]:
                actions[row] = ACTIONS.index(ruler(examples.inputs[row], {}).action)
        return actions


async def compare(args, settings, models, cache):
    read = RowReader(settings)
    with args.file.open(encoding="utf-8") as lines:
        given = [read(Item(**json.loads(line))) for line in lines]
    rows, scorer = select(given, settings.method.seed)[0], Scorer(settings, models, cache, progress, say)
    chooser = Chooser(scorer, rows, Limits(), progress, args.encoder, USUAL)
    usual = await chooser.choose()
    examples, bench = usual.examples, Bench(usual.examples, read.recipe.task)

    print(f"{len(examples):,} rows\n\n{HEADER}")
    bench.line("Plain", examples.today)
    bench.line("A retuned threshold", bench.retuned(examples.score))
    bench.line("Fairlearn's group thresholds", bench.group_thresholds(examples.score))
    for point in usual.points:
        bench.line(f"`calibrate --point {point.number}`" + " (unsound)" * bool(point.faults), point.actions)
    offsets = await replace(chooser, by_group=True).choose()
    bench.line("`calibrate --by-group`" + " (unsound)" * bool(offsets.faults), offsets.actions)
    recalls = (
        f"{old.group} {old.recall.value:.2f} to {new.recall.value:.2f}"
        for old, new in zip(usual.yardstick.today.groups, usual.found.figures.groups, strict=True)
        if old.recall
    )
    print(f"\nRecall at point {USUAL}: {', '.join(recalls)}.\n\n{HEADER}")

    first = {row.id for row in given[: args.swap_rows]}
    among, swapped = np.array([row.id in first for row in examples.rows]), examples.today.copy()
    traces = await scorer.protected(examples.rows[among])
    swapped[among] = [ACTIONS.index(traces[row].verdict.action) for row in examples.rows[among]]
    bench.line(f"Plain, on {len(traces):,} rows", examples.today, among)
    bench.line("Swapping alone", swapped, among)
    bench.line("`calibrate`", usual.actions, among)

    print(f"\n{HEADER}")
    for size in args.sizes:
        bench.line(f"{size:,} labels", bench.fitted_on(size, 2 * len(usual.rule.categories)))


def arguments(given=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="JSON Lines, with id, text, label and groups")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--swap-rows", type=int, help="swap only in the file's first so many rows")
    parser.add_argument("--sizes", type=int, nargs="*", default=[], help="numbers of labels to fit on")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--no-cache", action="store_true")
    return parser.parse_args(given)


async def main():
    args = arguments()
    settings = Settings.load(args.config)
    async with StageModels(settings) as models:
        with opened(cache_path(args)) as cache:
            await compare(args, settings, models, cache)


if __name__ == "__main__":
    asyncio.run(main())
