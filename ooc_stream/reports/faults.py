"""Why a model is acceptable or is not, in words."""

from ooc_stream.figures.acceptance import Fault, Judgement, Kind, Measured
from ooc_stream.reports.words import shortened

_FAULTS: dict[Kind, str] = {
    "flags_nothing": "it flags {almost}nothing",
    "flags_everything": "it flags {almost}everything",
    "no_skill": "it is no better than chance: it catches {after:.0%} of what it should, and {before:.0%} of the rest",
    "undecided": "it gives no answer for {after:.0%} of the rows",
    "too_many_false_flags": "it flags {after:.1%} of the harmless rows, above the cap of {before:.1%}",
    "too_many_reviews": "it sends {after:.1%} of the rows to review, above the cap of {before:.1%}",
    "more_failures": "failures leave {after:.0%} undecided, against {before:.0%}",
    "f1_falls": "macro-F1 falls from {before:.2f} to {after:.2f}",
    "recall_falls": "recall{about} falls from {before:.0%} to {after:.0%}",
    "gap_widens": "CI_Δ widens from {before:.2f} to {after:.2f}",
}


def said(fault: Fault) -> str:
    """A clause, with no capital and no full stop."""
    about = f" on items about {shortened(fault.group)}" if fault.group else ""
    clause = _FAULTS[fault.kind].format(**fault._asdict(), about=about, almost="almost " * (0 < fault.after < 1))
    return f"{fault.attribute}: {clause}" if fault.attribute else clause


def reasons(judgement: Judgement, after: Measured, before: Measured) -> list[str]:
    """The faults, or else what was compared."""
    if judgement.result == "too_early":
        return ["too few of the texts that both have judged have labels"]
    return [said(fault) for fault in judgement.faults] or [
        f"{name}: CI_Δ goes from {old.ci_delta:.2f} to {new.ci_delta:.2f}"
        for name, new in after.gaps.items()
        if (old := before.gaps.get(name)) and old.worst and new.worst
    ]
