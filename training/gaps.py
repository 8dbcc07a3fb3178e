"""Prints the model card's figures by group."""

import numpy as np

from ooc_stream.figures.acceptance import measure
from ooc_stream.figures.quality import Judged
from training import fairness
from training.groups import main_groups

_FOLDS = 5
_LABELS = "non-toxic", "toxic"


def report(sample: fairness.Sample, anchors: fairness.Sample) -> None:
    """Each comment is judged by a fairness step that was fitted on other comments."""
    fold, flagged = np.arange(len(sample.logits)) % _FOLDS, np.zeros(len(sample.logits), bool)
    for left_out in (fold == number for number in range(_FOLDS)):
        flagged[left_out] = fairness.fit(sample.where(~left_out), anchors).logits(sample.where(left_out)) >= 0
    print("| Model | Gap | Noise | Macro-F1 | Recall | Harmless flagged | By attribute |\n" + "|---" * 7 + "|")
    cells = []
    for name, flags in ("builtin", flagged), ("toxic-bert", sample.rival):
        rows = [
            Judged(_LABELS[flag], _LABELS[label], _LABELS[label], groups)
            for flag, label, groups in zip(flags.tolist(), sample.hateful.tolist(), sample.groups, strict=True)
        ]
        overall, gaps = measure([row._replace(groups=main_groups(row.groups)) for row in rows], "toxic")
        gap, noise = np.array([(own.ci_delta, own.noise_floor) for own in gaps.values()]).mean(0)
        parts = ", ".join(f"{attribute} {own.ci_delta:.2f}" for attribute, own in gaps.items())
        print(
            f"| {name} | {gap:.3f} | {noise:.2f} | {overall.macro_f1:.3f} | {overall.recall:.2f} "
            f"| {overall.false_flag_rate:.1%} | {parts} |"
        )
        every = (cell for own in measure(rows, "toxic").gaps.values() for cell in own.cells if cell.rate is not None)
        cells.append({(cell.group, cell.stratum): cell for cell in every})
    print("\n| Group | Hateful rows | Recall | Harmless flagged |\n|---|---|---|---|")
    for group in (group for group, label in cells[0] if label == "toxic" and (group, "non-toxic") in cells[0]):
        harmless, hateful = (" / ".join(f"{own[group, label].rate:.2f}" for own in cells) for label in _LABELS)
        print(f"| {group} | {cells[0][group, 'toxic'].n} | {hateful} | {harmless} |")
