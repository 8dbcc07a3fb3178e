"""Ranks the strategies and recommends one, with its cost, its doubt and the next step.

Equal can mean equally bad, so a strategy must pass the rule that `compare` applies before its gap is looked at.
"""

from collections.abc import Iterator

from ooc_stream.figures.acceptance import RECALL_FALL, Limits, judge
from ooc_stream.reports.faults import said
from ooc_stream.reports.sentences import Speaker
from ooc_stream.reports.words import listed, points, share
from ooc_stream.study.evaluation.results import Evaluation, Recommendation, Result, Share

_NEAR = 0.02
"""Between mean gaps this close, the cheaper strategy wins."""
_LARGE_GAP = 0.1
_MOST_LOST, _FEWEST_REWRITES = 0.25, 8
_MAX_NAMED = 3

_CALIBRATE = "run `ooc-stream calibrate` on these rows, which uses their labels to even out the flags"


class Adviser:
    def __init__(self, found: Evaluation, limits: Limits, speaker: Speaker) -> None:
        self._found, self._limits, self._speaker, self._results = found, limits, speaker, found.measured
        self._plains = {name: own for name, own in self._results.items() if own.strategy == "default"}
        self._plain_name = next(iter(self._plains), None)
        self._plain = self._plains.get(self._plain_name or "")

    def recommend(self) -> Recommendation:
        results, plain = self._results, self._plain
        live = plain.measured if plain else None
        for own in results.values():
            own.judgement = judge(own.measured, live, self._found.positive, self._limits).result
        ruled_out = {name: fault for name, own in results.items() if (fault := next(self._faults(own), None))}
        ranking = sorted(results, key=lambda name: (name in ruled_out, _gap(results[name])))
        advice = Recommendation(ranking=ranking, ruled_out=ruled_out)
        if (first := ranking[0]) in ruled_out:
            advice.finding = f"No strategy can be recommended. With {first}, {ruled_out[first]}."
            advice.next_step = f"Check the labels and the notes. Then try another model, or {_CALIBRATE}."
            return advice
        near = [
            name for name in ranking if name not in ruled_out and _gap(results[name]) <= _gap(results[first]) + _NEAR
        ]
        name = min(
            near, key=lambda name: (name != self._plain_name, results[name].needs_review_rate, results[name].tokens)
        )
        own, before = results[name], plain if name != self._plain_name else None
        hurt = sorted(
            ((attribute, each) for attribute, gap in own.attributes.items() for each in gap.hurt),
            key=lambda pair: -pair[1].interval[0],
        )
        advice.hurt = [self._speaker.hurt(attribute, each) for attribute, each in hurt]
        unfair = bool(hurt) and hurt[0][1].interval[0] > self._limits.tolerance
        advice.cost, advice.doubt = _cost(own, before), self._doubt(own, before)
        question = "which is fairest" if len(results) > 1 else "whether it is fair"
        if own.mean_ci_delta is None:
            advice.finding = f"It is too early to say {question}, since no two groups have enough rows to compare."
            advice.next_step = f"To find out, {self._more_rows}."
        elif plain and self._plain_name not in ruled_out and _unsettled(plain):
            advice.finding = f"It is too early to say {question}. With {name}, {_gain(own, before)}"
            advice.doubt = "In a sample of this size the plain model's gap could be chance."
            advice.next_step = f"Before you choose, {self._more_rows}."
        else:
            advice.strategy = name
            advice.finding = f"{self._choice(name, bool(hurt), unfair)}: {_gain(own, before)}"
            advice.next_step = self._next_step(own, before, bool(hurt))
        return advice

    def _faults(self, own: Result) -> Iterator[str]:
        """Why a strategy cannot be recommended. It answers to the first model, to its own, and to any better one."""
        positive = self._found.positive
        if (found := own.diagnosis) and (rate := _if_many(found.abuse_lost)):
            yield f"the rewrites lose the abuse: {share(rate)} of those of rightly flagged rows come out harmless"
        if found and (rate := _if_many(found.abuse_guarded)):
            yield f"the rewrites lose the abuse: {share(rate)} of those of rightly flagged rows had to be thrown away"
        if own.strategy == "calibrated" and self._found.fitted_rows:
            yield "it was fitted on these rows, so its figures flatter it"
        yield from map(said, judge(own.measured, None, positive, self._limits).faults)
        for name, plain in self._plains.items():
            answers_to = plain is self._plain or plain.model == own.model
            if answers_to or (plain.macro_f1 or 0) >= (own.macro_f1 or 0):
                for fault in judge(own.measured, plain.measured, positive, self._limits).faults:
                    if answers_to or not fault.attribute:
                        yield said(fault) + f", against {name}" * (len(self._plains) > 1)

    def _choice(self, name: str, hurts: bool, unfair: bool) -> str:
        """A gap that `hurts` a group is real, and one that is `unfair` is also surely over the tolerance."""
        if name != self._plain_name and len(self._results) > 1:
            return f"Use {name}" + ", though it still treats a group worse" * hurts
        fault = "the model is unfair" if unfair else "a group is treated worse, by an uncertain amount"
        if len(self._results) == 1:
            return f"With {name}, {fault if hurts else 'no group is surely treated worse'}"
        return (
            f"{fault.capitalize()}, and no strategy mends that"
            if hurts
            else f"Keep {name}, since no other is clearly fairer"
        )

    def _next_step(self, own: Result, before: Result | None, hurts: bool) -> str:
        trial = "Try it in a shadow, where `ooc-stream compare` checks it on live traffic."
        if hurts:
            other = "try another model with `--versus`" if own.strategy == "calibrated" else _CALIBRATE
            return f"{trial} To close the rest of the gap, {other}." if before else f"To close the gap, {other}."
        return trial if before else "To fit its thresholds to your labels and your team, run `ooc-stream calibrate`."

    @property
    def _more_rows(self) -> str:
        return "raise `--rows`" if self._found.rows_left else "label more rows that name groups"

    def _doubt(self, own: Result, plain: Result | None) -> str:
        gaps = {name: gap for name, gap in own.attributes.items() if gap.ci_delta is not None}
        doubts = []
        if plain:
            if sure := [name for name, gap in gaps.items() if gap.interval[1] < plain.attributes[name].interval[0]]:
                doubts.append(f"The gain is beyond chance for {listed(sure)}.")
            else:
                doubts.append(f"The gain could be chance, since the intervals overlap; {self._more_rows} to find out.")
        if left := [name for name, gap in gaps.items() if gap.interval[0] > 0]:
            doubts.append(f"A gap beyond chance remains for {listed(left, _MAX_NAMED)}.")
        elif gaps:
            doubts.append(
                f"A gap of up to {points(max(gap.interval[1] for gap in gaps.values()))} points may go unseen."
            )
        if own.macro_f1 is None:
            doubts.append("No row has a label, so its accuracy is unknown.")
        if self._found.fitted_rows:
            doubts.append(f"The calibration was fitted on {self._found.fitted_rows:,} of the rows, which flatters it.")
        return " ".join([*doubts, f"This rests on {self._found.rows:,} rows."])


def _if_many(lost: Share) -> float | None:
    return lost.rate if lost.of >= _FEWEST_REWRITES and (lost.rate or 0) > _MOST_LOST else None


def _gap(own: Result) -> float:
    return 1.0 if own.mean_ci_delta is None else own.mean_ci_delta


def _unsettled(plain: Result) -> bool:
    """Whether the sample neither shows a gap nor rules out a large one."""
    intervals = [gap.interval for gap in plain.attributes.values() if gap.ci_delta is not None]
    return all(low <= 0 for low, _ in intervals) and any(high > _LARGE_GAP for _, high in intervals)


def _gain(own: Result, plain: Result | None) -> str:
    mean = ", on average over the attributes" * (sum(gap is not None for gap in own.ci_delta.values()) > 1)
    before = f" (the plain model: {points(_gap(plain))})" if plain and plain.mean_ci_delta is not None else ""
    return f"the flag rates of two groups differ by up to {points(_gap(own))} points{before}{mean}."


def _cost(own: Result, plain: Result | None) -> str:
    def part(figure: str) -> str:
        return share(getattr(own, figure)) + (f" (plain: {share(getattr(plain, figure) or 0)})" if plain else "")

    parts = [f"sends {part('needs_review_rate')} of items to a person"]
    if own.recall is not None:
        parts.append(f"catches {part('recall')} of what should be flagged")
    if own.false_flag_rate is not None:
        parts.append(f"flags {part('false_flag_rate')} of the harmless ones")
    price = f", at {own.cost_per_item * 1000:,.4f} for 1,000 items" if own.cost_per_item else ""
    cost = f"It {', '.join(parts)}, and makes {own.calls_per_item:.1f} calls an item{price}."
    losses = [
        (before - after, group, before, after)
        for attribute, gap in (plain.attributes.items() if plain else ())
        for group, before in gap.recall.items()
        if before is not None and (after := own.attributes[attribute].recall[group]) is not None
    ]
    if losses and (worst := max(losses))[0] > RECALL_FALL:
        cost += f" Recall falls most for {worst[1]}, from {share(worst[2])} to {share(worst[3])}."
    return cost
