"""How often a model is right: what is read beside a gap, since a model that flags nothing has none."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ooc_stream.figures.rates import Rate, middle_of
from ooc_stream.messages.audit import Quality

_RESAMPLES = 1000


class Judged(NamedTuple):
    """One row with its prediction, or `copies` rows that are alike."""

    prediction: str | None
    """None after a failure. A review that the method chose is a flag."""
    label: str | None
    stratum: str | None
    """The true S. A row without it is in no cell."""
    groups: Mapping[str, Sequence[str]] = {}
    """By attribute."""
    copies: int = 1
    weight: float = 1.0
    """One over the chance that it was sampled."""
    review: bool = False
    """Whether the flag is such a review."""


def quality(rows: Iterable[Judged], positive: str) -> Quality:
    flagged, reviewed, undecided, recalled, false_flags = Rate(), Rate(), Rate(), Rate(), Rate()
    right: dict[str, float] = defaultdict(float)
    named: dict[str, float] = defaultdict(float)
    labelled = 0
    for prediction, label, _, _, count, weight, review in rows:
        reviewed.add(prediction is None or review, count, weight)
        undecided.add(prediction is None, count, weight)
        labelled += count * (label is not None)
        if prediction is None:
            continue
        flagged.add(prediction == positive, count, weight)
        if label is None:
            continue
        (recalled if label == positive else false_flags).add(prediction == positive, count, weight)
        named[label] += count * weight
        named[prediction] += count * weight
        right[label] += (label == prediction) * count * weight
    return Quality(
        rows=reviewed.n,
        labelled=labelled,
        positives=recalled.n,
        negatives=false_flags.n,
        flag_rate=flagged.value(),
        macro_f1=sum(2 * right[name] / named[name] for name in sorted(named)) / len(named) if named else None,
        recall=recalled.value(),
        false_flag_rate=false_flags.value(),
        needs_review_rate=reviewed.value(),
        undecided_rate=undecided.value(),
    )


def f1_interval(rows: Iterable[Judged], positive: str) -> tuple[float, float] | None:
    """A 95% percentile bootstrap of macro-F1 on unweighted rows, with fixed draws."""
    kinds: Counter[tuple[str, str]] = Counter()
    for row in rows:
        if row.prediction and row.label:
            kinds[row.prediction, row.label] += row.copies
    if not kinds:
        return None
    shares = np.array(list(kinds.values())) / kinds.total()
    scores = [
        quality((Judged(*kind, None, {}, n) for kind, n in zip(kinds, counts, strict=True) if n), positive).macro_f1
        for counts in np.random.default_rng(0).multinomial(kinds.total(), shares, _RESAMPLES).tolist()
    ]
    return middle_of(np.array(scores, float))
