"""Finds the best calibration that the labels support: a fitted rule, thresholds, or only a queue of the right size."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ooc_stream.errors import SetupError
from ooc_stream.figures.acceptance import RECALL_FALL, Limits
from ooc_stream.messages import Verdict
from ooc_stream.method.calibrated import UNSUITED, Calibrated
from ooc_stream.policy.rule import Rule
from ooc_stream.reports.faults import said
from ooc_stream.study.calibration.capacity import catches_nothing, over_budget
from ooc_stream.study.calibration.curve import Curve, Point
from ooc_stream.study.calibration.examples import FEWEST, Examples, membership
from ooc_stream.study.calibration.figures import Assessment, Yardstick
from ooc_stream.study.calibration.scoring import Scorer
from ooc_stream.study.calibration.thresholds import Scale
from ooc_stream.study.folds import FOLDS, families, folds
from ooc_stream.study.rows import LabelledText
from ooc_stream.study.running import Progress

FOR_A_RULE = 50
"""The fewest rows of each label, in a fair sample."""
_FOR_A_QUEUE = 200
_SURE = 2.5
"""In standard errors."""
_BY_CHANCE = (
    "the model's scores agree with the labels no better than chance, so nothing was written; check that the labels "
    "belong to these texts, label more rows, or try another model"
)

Kind = Literal["rule", "thresholds", "queue"]


@dataclass
class Choice:
    kind: Kind
    rule: Rule
    examples: Examples
    actions: np.ndarray
    """Each row's, by a fit that did not see it."""
    probability: np.ndarray
    yardstick: Yardstick | None
    found: Assessment | None
    """None, like `yardstick`, if the fair sample is too small to measure on."""
    faults: list[str]
    """With any, it must not be written."""
    points: Sequence[Point] = ()
    point: int | None = None
    why_no_rule: str = ""
    others: dict[str, np.ndarray] = field(default_factory=dict)
    """The actions that other limits would give, by the flags that set them."""

    @property
    def losses(self) -> list[str]:
        """Why `compare` would fail it, with a fall in the recall of all rows first."""
        faults = self.found.judgement.faults if self.found else []
        return list(map(said, sorted(faults, key=lambda fault: fault.kind != "recall_falls" or bool(fault.group))))


@dataclass
class Chooser:
    scorer: Scorer
    rows: Sequence[LabelledText]
    limits: Limits
    progress: Progress
    encoder: str | None
    point: int | None = None
    by_group: bool = False

    async def choose(self) -> Choice:
        """A rule must earn its place: by being fairer than today, or else more accurate than thresholds alone."""
        await self.scorer.start()
        insisted = self.point is not None or self.by_group
        if obstacle := self._obstacle_to_a_rule():
            if insisted:
                raise SetupError(f"--point and --by-group are for a fitted rule, but {obstacle}; nothing was written")
            return replace(await self._thresholds(), why_no_rule=obstacle)
        rule = await self._rule()
        assert rule.found and rule.yardstick
        if insisted or (not rule.faults and rule.found.fairer):
            return rule
        if self._agreement(rule.examples) <= _SURE:
            if rule.faults:
                raise SetupError(_BY_CHANCE)
            return rule
        alone = await self._thresholds()
        if rule.faults:
            return replace(alone, why_no_rule=f"with a rule, {rule.faults[0]}")
        theirs = dict(zip(alone.examples.rows, alone.actions, strict=True))
        others = np.array([theirs.get(row, own) for row, own in zip(rule.examples.rows, rule.actions, strict=True)])
        if alone.faults or alone.losses or rule.yardstick.surely_more_accurate(rule.actions, others):
            return rule
        return replace(
            alone, why_no_rule="a rule would be no fairer than today, and no more accurate than these thresholds"
        )

    def _obstacle_to_a_rule(self) -> str | None:
        task = self.scorer.recipe.task
        if not Calibrated.suits(task):
            return f"{UNSUITED}, which the task {task.name} lacks"
        label, count = self._rarest([row for row in self.rows if row.fair])
        if count < FOR_A_RULE:
            return f"a rule needs a fair sample with {FOR_A_RULE} rows of each label, and only {count} are {label}"
        return None

    async def _rule(self) -> Choice:
        blank, recipe = await self.scorer.reading(self.encoder), self.scorer.recipe
        scored = await self.scorer.masked(self.rows, blank)
        spoken = Counter(each.plain.language for row, each in scored.items() if row.label and each.inputs is not None)
        blank = blank.changed(languages=sorted(name for name, count in spoken.items() if name and count >= FOR_A_RULE))
        read = np.array([each.inputs is not None and blank.reads(each.plain.language) for each in scored.values()])
        blind = np.zeros_like(next((each.inputs for each in scored.values() if each.inputs is not None), []))
        offset_groups, named = membership(
            [recipe.editor.read(row.text).groups if self.by_group else {} for row in scored]
        )
        examples = replace(
            self._examples({row: each.plain for row, each in scored.items()}),
            inputs=np.array([blind if each.inputs is None else each.inputs for each in scored.values()]),
            read=read,
            ruled=read & [each.ruled for each in scored.values()],
            named=named,
            offset_groups=offset_groups,
        )
        if self._rarest(examples.rows[examples.fair & read])[1] < FEWEST:
            raise SetupError("the model could read too few of the labelled rows; run `ooc-stream run` on some of them")
        self._agreement(examples)
        yardstick = self._yardstick(examples, self.limits)
        assert yardstick
        with self.progress("fitting", FOLDS) as on_fold:
            curve = Curve(examples, 2 * len(blank.categories), yardstick, self.limits, on_fold)
        point = curve.points[self.point - 1] if self.point else curve.best or curve.usual
        rule = blank if point.faults else blank.changed(head=curve.head(point))
        found = point.actions, point.probability, yardstick, point.found, point.faults
        return Choice("rule", rule, examples, *found, curve.points, point.number)

    async def _thresholds(self) -> Choice:
        limits, (label, count) = self.limits, self._rarest(self.rows)
        if count < FEWEST and limits.reviews is None:
            raise SetupError(
                f"there are too few labels: {count} rows are {label}, and {FEWEST} are needed; nothing was written, so "
                "label more, or give --max-reviews or --reviews-per-day to size the queue without labels"
            )
        if (traffic := sum(row.traffic > 0 for row in self.rows)) < (_FOR_A_QUEUE if count < FEWEST else 2 * FEWEST):
            raise SetupError(
                f"only {traffic} rows are ordinary traffic, which is too few to size a queue; nothing was written, so "
                "give more, with or without labels, by --population FILE"
            )
        traces = await self.scorer.protected(self.rows)
        examples = self._examples({row: trace.verdict for row, trace in traces.items()})
        yardstick, learns = self._yardstick(examples, limits), count >= FEWEST and self._agreement(examples) > _SURE
        if not learns and (yardstick or limits.reviews is None):
            raise SetupError(_BY_CHANCE)
        scale = Scale(examples, list(traces.values()), self.scorer.recipe, learns)
        choice = self._safest(scale, yardstick, limits)
        choice.kind = "thresholds" if learns else "queue"
        for flags, other in self._other_limits(learns, bool(choice.losses)).items():
            own = self._safest(scale, self._yardstick(examples, other), other)
            if not own.faults and (own.actions != choice.actions).any():
                choice.others[flags] = own.actions
        cap = 2 * (limits.reviews or 1)
        while choice.faults and not choice.others and cap < 1:
            looser = replace(limits, reviews=(cap := float(f"{min(2 * cap, 1):.2g}")))
            if not (own := self._safest(scale, yardstick, looser)).faults:
                choice.others[f"--max-reviews {cap:g}"] = own.actions
        return choice

    def _safest(self, scale: Scale, yardstick: Yardstick | None, limits: Limits) -> Choice:
        """Flagging just what is flagged today loses nothing, and still leaves the choice of what to remove."""
        free = self._band(scale, yardstick, limits, same_flags=False)
        if not free.losses:
            return free
        safe = self._band(scale, yardstick, limits, same_flags=True)
        return free if safe.faults or safe.losses else safe

    def _band(self, scale: Scale, yardstick: Yardstick | None, limits: Limits, same_flags: bool) -> Choice:
        """A loss that the user's own caps force is reported, and is no reason to write nothing unless it is total."""
        examples, actions, band = scale.examples, scale.unseen(limits, same_flags), scale.band(limits, same_flags)
        found = yardstick.assess(actions) if yardstick else None
        forced = set[str]()
        if limits.reviews is not None or limits.false_flags is not None:
            forced = {"f1_falls", "gap_widens", "no_skill", *["recall_falls"] * (limits.recall_fall is None)}
        faults = [said(fault) for fault in (found.judgement.faults if found else ()) if fault.kind not in forced]
        faults += filter(None, [over_budget(examples, actions, limits)])
        if idle := catches_nothing(examples, actions, limits) or catches_nothing(examples, scale.actions(band), limits):
            faults.insert(0, idle)
        rule = self.scorer.blank.changed(thresholds=scale.thresholds(band))
        return Choice("thresholds", rule, examples, actions, examples.score, yardstick, found, faults)

    def _other_limits(self, learns: bool, loses: bool) -> dict[str, Limits]:
        limits = self.limits
        shares = (0.01, 0.05) if limits.reviews is None else (limits.reviews / 2, min(2 * limits.reviews, 1))
        others = {f"--max-reviews {share:.2g}": replace(limits, reviews=float(f"{share:.2g}")) for share in shares}
        if learns and limits.recall_fall is None:
            fall = RECALL_FALL if loses else 1
            others[f"--max-recall-fall {fall}"] = replace(limits, recall_fall=fall)
        return others

    def _examples(self, verdicts: Mapping[LabelledText, Verdict]) -> Examples:
        recipe = self.scorer.recipe
        # Texts that differ only in their group are near-copies too.
        family = families([recipe.editor.mask(row.text) if row.label else row.text for row in verdicts])
        positive = np.array([row.label == recipe.task.positive for row in verdicts])
        return Examples.of(verdicts, recipe.task, family, folds(family, positive, recipe.method.seed))

    def _yardstick(self, examples: Examples, limits: Limits) -> Yardstick | None:
        if self._rarest(examples.rows[examples.fair])[1] < FEWEST:
            return None
        return Yardstick(examples, self.scorer.recipe.task, replace(limits, reviews=None))

    def _agreement(self, examples: Examples) -> float:
        """By how many standard errors the abusive rows outscore the others. Raises if it is surely the other way."""
        enough = self._rarest(examples.rows[examples.fair])[1] >= FOR_A_RULE
        rows = examples.where((examples.fair if enough else examples.labelled) & ~examples.undecided)
        high, low = rows.score[rows.positive], np.sort(rows.score[~rows.positive])
        if not (pairs := len(high) * len(low)):
            return 0.0
        outscored = sum(np.searchsorted(low, high, side).sum() for side in ("left", "right")) / (2 * pairs)
        agreement = float((outscored - 0.5) / np.sqrt(rows.copies * (len(rows) + 1) / (12 * pairs)))
        if agreement < -_SURE:
            task = self.scorer.recipe.task
            raise SetupError(
                f"the labels seem to be swapped, so nothing was written: in {1 - outscored:.0%} of pairs, the model "
                f"finds the row labelled {task.negative} worse than the one labelled {task.positive}; check that 1 "
                f"means {task.positive}, both in the labels and in the model's scores"
            )
        return agreement

    def _rarest(self, rows: Sequence[LabelledText] | np.ndarray) -> tuple[str, int]:
        counts = {label: sum(row.label == label for row in rows) for label in self.scorer.recipe.task.labels}
        return min(counts.items(), key=lambda pair: pair[1])
