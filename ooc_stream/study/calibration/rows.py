"""Which labelled rows are fitted on, and whether they are enough. No model is needed to tell."""

from collections import Counter
from collections.abc import Sequence

from ooc_stream.method.draws import uniform
from ooc_stream.study.calibration.examples import membership
from ooc_stream.study.rows import LabelledText, inference_notes

MAX_ROWS = 30_000
_FEWEST_OF_A_LABEL = 50


def select(rows: Sequence[LabelledText], seed: int) -> tuple[list[LabelledText], list[str]]:
    """The rows to fit on, in a random order, and a note on whatever was done to them."""
    labelled = [row for row in rows if row.label]
    distinct = list({(row.text, row.parent, row.label): row for row in labelled}.values())
    kept = sorted(distinct, key=lambda row: uniform(seed, row.text))[:MAX_ROWS]
    counts = {
        "rows have no label, and were left out": len(rows) - len(labelled),
        "rows repeat another's text and label, and count once": len(labelled) - len(distinct),
        f"rows, drawn at random, were left out to keep within {MAX_ROWS:,}": len(distinct) - len(kept),
    }
    return kept, [f"{count:,} {said}." for said, count in counts.items() if count] + inference_notes(rows)


def shortage(rows: Sequence[LabelledText], labels: Sequence[str], min_cell: int) -> str | None:
    """Why there are too few, if there are."""
    counts = Counter(row.label for row in rows)
    for label in labels:
        if counts[label] < _FEWEST_OF_A_LABEL:
            return f"there are too few labels: {counts[label]} rows are {label}, and {_FEWEST_OF_A_LABEL} are needed"
    groups, members = membership([row.groups for row in rows])
    for label in labels:
        sizes = members[[row.label == label for row in rows]].sum(0)
        attributes = [name for (name, _), size in zip(groups, sizes, strict=True) if size >= min_cell]
        if len(set(attributes)) < len(attributes):
            return None
    return f"there are too few labels: no two groups of one attribute have {min_cell} rows each with the same label"
