"""Which rows a calibration uses. No model is needed to tell."""

from collections.abc import Sequence
from dataclasses import replace

from ooc_stream.method.draws import uniform
from ooc_stream.study.folds import wording
from ooc_stream.study.rows import LabelledText, inference_notes

MAX_LABELLED, MAX_UNLABELLED = 30_000, 5000


def select(rows: Sequence[LabelledText], seed: int) -> tuple[list[LabelledText], list[str]]:
    """The rows in a random order, and a note on whatever was done to them."""
    shuffled = sorted(rows, key=lambda row: uniform(seed, row.id, row.text))
    labelled, unlabelled = ([row for row in shuffled if bool(row.label) == kind] for kind in (True, False))
    # Of a text's copies, one that can also measure is kept.
    by_fairness = sorted(labelled, key=lambda row: row.fair)
    kept = {*{(wording(row.text), row.parent, row.label): row for row in by_fairness}.values()}
    distinct = [row for row in labelled if row in kept]
    chosen = distinct[:MAX_LABELLED], unlabelled[:MAX_UNLABELLED]
    counts = {
        "rows have no label, and only help to size the queue": len(chosen[1]),
        "rows repeat another's words and label, and count once": len(labelled) - len(distinct),
        f"rows, drawn at random, were left out to keep within {MAX_LABELLED:,}": len(distinct) - len(chosen[0]),
    }
    notes = [f"{count:,} {said}." for said, count in counts.items() if count] + inference_notes(chosen[0])
    return [*_typical_again(chosen[0], labelled), *_typical_again(chosen[1], unlabelled)], notes


def _typical_again(some: list[LabelledText], among: list[LabelledText]) -> list[LabelledText]:
    """Those that are kept stand for the traffic of those that were left out."""
    scale = sum(row.traffic for row in among) / (sum(row.traffic for row in some) or 1)
    return [replace(row, traffic=row.traffic * scale) for row in some]
