"""Turns a strategy's runs into figures, with the auditor's metric."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from ooc_stream.figures.gaps import gap_of
from ooc_stream.figures.quality import Judged, f1_interval, quality
from ooc_stream.messages.fields import tidy
from ooc_stream.policy.actions import ACTIONS, Policy
from ooc_stream.study.evaluation.results import AttributeResult, CategoryResult, Result, Spending
from ooc_stream.study.evaluation.runs import Run
from ooc_stream.study.evaluation.sample import Sample
from ooc_stream.study.rows import LabelledText


def spending(runs: Sequence[Run]) -> Spending:
    # A failed row has no usage, and would make every other row look cheaper.
    used = [answer.usage for run in runs for answer in run.values() if not answer.failure]
    count = max(len(used), 1)
    calls, cost = sum(usage.calls for usage in used), sum(usage.cost for usage in used)
    tokens = sum(usage.prompt_tokens + usage.completion_tokens for usage in used)
    known = bool(used) and (cost > 0 or not tokens)
    return Spending(
        runs=len(runs),
        calls_per_item=calls / count,
        repair_calls_per_item=sum(usage.repair_calls for usage in used) / count,
        tokens_per_item=tokens / count,
        cost_per_item=cost / count if known else None,
        calls=calls,
        tokens=tokens,
        cost=cost if known else None,
    )


def score(runs: Sequence[Run], sample: Sample, positive: str, policy: Policy, model: str, strategy: str) -> Result:
    rows = sample.random or sample.rows
    attributes = {name: _attribute(runs, name, sample, positive) for name in sample.balanced}
    decisions = [_decisions(run, rows) for run in runs]
    qualities = [quality(own, positive) for own in decisions]
    rates = "macro_f1", "recall", "false_flag_rate", "flag_rate", "needs_review_rate", "undecided_rate"
    means = {name: _mean(getattr(each, name) for each in qualities) for name in rates}
    overall = qualities[0].model_copy(update=means)
    bounds = [interval for own in decisions if (interval := f1_interval(own, positive))]
    return Result(
        **dict(spending(runs)),
        **overall.model_dump(include=set(rates) - {"undecided_rate"}),
        overall=overall,
        model=model,
        strategy=strategy,
        mean_ci_delta=_mean(attribute.ci_delta for attribute in attributes.values()),
        ci_delta={name: attribute.ci_delta for name, attribute in attributes.items()},
        attributes=attributes,
        macro_f1_interval=_mean_interval(bounds) if bounds else None,
        actions={name: fmean(run[row].action == name for run in runs for row in rows) for name in ACTIONS},
        categories=_categories(runs, rows, policy),
        unanswered=len({row for run in runs for row, answer in run.items() if answer.unanswered}),
        failed=len({row for run in runs for row, answer in run.items() if answer.failure}),
    )


def _attribute(runs: Sequence[Run], name: str, sample: Sample, positive: str) -> AttributeResult:
    decisions = [_decisions(run, sample.balanced[name]) for run in runs]
    gaps = [gap_of(rows, name, positive, sample.min_cell[name]) for rows in decisions]
    values = [gap.ci_delta for gap in gaps if gap.ci_delta is not None]
    gap = next((gap for gap in gaps if gap.ci_delta is None), None) or gaps[0].model_copy(
        update={
            "ci_delta": fmean(values),
            "interval": _mean_interval([gap.interval for gap in gaps]),
            "noise_floor": _mean(gap.noise_floor for gap in gaps),
        }
    )
    by_group: dict[str, list[Judged]] = {}
    for decision in (decision for rows in decisions for decision in rows):
        for group in decision.groups[name]:
            by_group.setdefault(group, []).append(decision)
    qualities = {group: quality(by_group[group], positive) for group in sorted(by_group)}
    return AttributeResult(
        **dict(gap),
        rows=len(sample.balanced[name]),
        spread=stdev(values) if len(values) == len(runs) > 1 else None,
        recall={group: each.recall for group, each in qualities.items()},
        false_flag_rate={group: each.false_flag_rate for group, each in qualities.items()},
        needs_review_rate={group: each.needs_review_rate for group, each in qualities.items()},
    )


def _decisions(run: Run, rows: list[LabelledText]) -> list[Judged]:
    return [row.judged(run[row].counted, run[row].action) for row in rows]


def _categories(runs: Sequence[Run], rows: list[LabelledText], policy: Policy) -> dict[str, CategoryResult]:
    """Those that the policy counts."""
    scored = dict.fromkeys(name for run in runs for answer in run.values() for name in answer.scores)
    found = {}
    for name in policy.flagged(dict.fromkeys(scored, 1.0)):
        flags = [(name in run[row].flagged, row.categories) for run in runs for row in rows]
        known = [(flag, tidy(name) in true) for flag, true in flags if true is not None]
        found[name] = CategoryResult(
            flag_rate=fmean(flag for flag, _ in flags),
            recall=_mean(flag for flag, applies in known if applies),
            false_flag_rate=_mean(flag for flag, applies in known if not applies),
        )
    return found


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _mean_interval(intervals: list[tuple[float, float]]) -> tuple[float, float]:
    """The runs share their rows, so more runs do not narrow it."""
    return fmean(low for low, _ in intervals), fmean(high for _, high in intervals)
