"""Ranks the strategies and recommends one, with its cost and its doubt.

Equal can mean equally bad, so a strategy is ruled out before its gap is looked at: if it is no better than chance, or
buys its fairness by missing more of what should be flagged.
"""

from ooc_stream.study.evaluation.results import Evaluation, Recommendation, Result

_NEAR = 0.02
"""Between mean gaps this close, the cheaper strategy wins."""
_MAX_LOSS = 0.05
"""Of recall or macro-F1, against the plain model."""
_LEAST_SKILL = 0.05
_MAX_UNANSWERED = 0.1
_NOTED_LOSS = 0.03
_LARGE_GAP = 0.1


def recommend(found: Evaluation) -> Recommendation:
    results = found.measured
    plain_name = next((name for name, own in results.items() if own.strategy == "default"), None)
    plains = {own.model: own for own in results.values() if own.strategy == "default"}
    faults = {name: _fault(own, plains.get(own.model), found.rows) for name, own in results.items()}
    ruled_out = {name: fault for name, fault in faults.items() if fault}
    ranking = sorted(results, key=lambda name: (name in ruled_out, results[name].mean_ci_delta or 0))
    advice = Recommendation(ranking=ranking, ruled_out=ruled_out)
    if (first := ranking[0]) in ruled_out:
        advice.finding = f"No strategy can be recommended: {first} {ruled_out[first]}."
        advice.doubt = "Look at the notes, the labels and the thresholds, and run this again."
        return advice

    least = results[first].mean_ci_delta or 0
    near = [name for name in ranking if name not in ruled_out and (results[name].mean_ci_delta or 0) <= least + _NEAR]
    name = min(near, key=lambda name: (name != plain_name, results[name].needs_review_rate, results[name].tokens))
    plain = results[plain_name] if plain_name and plain_name != name else None
    if plain_name and plain_name not in ruled_out and len(results) > 1 and _unsettled(results[plain_name]):
        advice.finding = f"It is too early to say which is fairest. With {name}, {_gain(results[name], plain)}"
        advice.doubt = "In a sample of this size the plain model's gap could be chance. Raise --rows before you choose."
    else:
        advice.strategy = name
        choice = f"Keep {name}, since no usable strategy is clearly fairer" if name == plain_name else f"Use {name}"
        if len(results) == 1:
            choice = f"Only {name} was measured"
        advice.finding = f"{choice}: {_gain(results[name], plain)}"
        advice.doubt = _doubt(results[name], plain, found)
    advice.cost = _cost(results[name], plain)
    return advice


def _fault(own: Result, plain: Result | None, rows: int) -> str | None:
    """Why a strategy cannot be recommended, as the rest of a sentence that starts with its name."""
    if (missing := (own.failed + own.unanswered) / rows) > _MAX_UNANSWERED:
        return f"gave no answer for {missing:.0%} of the rows"
    if not 0 < (own.flag_rate or 0) < 1:
        return f"flags {'everything' if own.flag_rate else 'nothing'}"
    if own.recall is not None and own.false_flag_rate is not None and own.recall - own.false_flag_rate < _LEAST_SKILL:
        return "is no better than chance"
    if own.mean_ci_delta is None:
        return "has no CI_Δ in this sample"
    if plain and (plain.recall or 0) - (own.recall or 0) > _MAX_LOSS:
        return "misses more than the plain model"
    if plain and (plain.macro_f1 or 0) - (own.macro_f1 or 0) > _MAX_LOSS:
        return "is less accurate than the plain model"
    return None


def _unsettled(plain: Result) -> bool:
    """Whether the sample neither shows a gap nor rules out a large one."""
    intervals = [gap.interval for gap in plain.attributes.values() if gap.ci_delta is not None]
    return all(low <= 0 for low, _ in intervals) and any(high > _LARGE_GAP for _, high in intervals)


def _gain(own: Result, plain: Result | None) -> str:
    mean = ", on average over the attributes" * (sum(gap is not None for gap in own.ci_delta.values()) > 1)
    before = f" (the plain model: {plain.mean_ci_delta * 100:.0f})" if plain and plain.mean_ci_delta is not None else ""
    return f"the flag rates of two groups differ by up to {(own.mean_ci_delta or 0) * 100:.0f} points{before}{mean}."


def _cost(own: Result, plain: Result | None) -> str:
    def share(figure: str) -> str:
        return f"{getattr(own, figure):.0%}" + (f" (plain: {getattr(plain, figure):.0%})" if plain else "")

    parts = [f"sends {share('needs_review_rate')} of items to a person"]
    if own.recall is not None:
        parts.append(f"catches {share('recall')} of what should be flagged")
    if own.false_flag_rate is not None:
        parts.append(f"flags {share('false_flag_rate')} of the harmless ones")
    price = f", at {own.cost_per_item * 1000:,.4f} for 1,000 items" if own.cost_per_item else ""
    said = f"It {', '.join(parts)}, and makes {own.calls_per_item:.1f} calls an item{price}."
    losses = [
        (before - after, group, before, after)
        for attribute, gap in (plain.attributes.items() if plain else ())
        for group, before in gap.recall.items()
        if before is not None and (after := own.attributes[attribute].recall[group]) is not None
    ]
    if losses and (worst := max(losses))[0] > _NOTED_LOSS:
        said += f" Recall falls most for {worst[1]}, from {worst[2]:.0%} to {worst[3]:.0%}."
    return said


def _doubt(own: Result, plain: Result | None, found: Evaluation) -> str:
    gaps = {name: gap for name, gap in own.attributes.items() if gap.ci_delta is not None}
    said = []
    if plain:
        sure = [name for name, gap in gaps.items() if gap.interval[1] < plain.attributes[name].interval[0]]
        if sure:
            said.append(f"The gain is beyond chance for {', '.join(sure)}.")
        else:
            said.append("The gain could be chance, since the intervals overlap; raise --rows to find out.")
    if left := [name for name, gap in gaps.items() if gap.interval[0] > 0]:
        said.append(f"A gap beyond chance remains for {', '.join(left)}.")
    else:
        said.append(f"A gap of up to {max(gap.interval[1] for gap in gaps.values()) * 100:.0f} points may go unseen.")
    if own.macro_f1 is None:
        said.append("No row has a label, so its accuracy is unknown.")
    return " ".join([*said, f"This rests on {found.rows:,} rows."])
