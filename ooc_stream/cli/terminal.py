"""Shows verdicts and traces to people. An item's text is never markup, and never an escape code."""

import sys
from collections import Counter

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ooc_stream.mentions import plain
from ooc_stream.messages import Branch, Ruling, Trace, Verdict
from ooc_stream.settings.model import BUILTIN
from ooc_stream.text import printable
from ooc_stream.word_diff import word_diff

_MARKS = {"removed": ("[-", "-]", "red"), "added": ("{+", "+}", "green")}


def write_json(value: bytes, on_terminal: bool) -> None:
    """One record on one line of standard output, whoever wrote it."""
    line = value.replace(b"\n", b" ").replace(b"\r", b" ")
    sys.stdout.buffer.write((printable(line.decode(errors="replace")).encode() if on_terminal else line) + b"\n")


def unreadable_note(languages: Counter[str]) -> str:
    commonest = ", ".join(f"{language} {count:,}" for language, count in languages.most_common(5))
    return (
        f"Texts in a language that has no lexicon, whose groups are not protected: {languages.total():,} ({commonest})."
    )


def show_trace(console: Console, trace: Trace) -> None:
    verdict = trace.verdict
    rows = Table.grid(padding=(0, 2))
    rows.add_column(style="dim", no_wrap=True)
    rows.add_column(overflow="fold")

    def add(name: str, value: str | Text | None, style: str = "") -> None:
        if value:
            rows.add_row(name, Text(printable(value), style) if isinstance(value, str) else value)

    add("in answer to", trace.parent, "dim")
    add("text", trace.text)
    if (backup := verdict.backup) and backup.passage:
        add("judged part", f"{plain(trace.text)[slice(*backup.passage)]} (chosen by the built-in model)")
    if backup and backup.role == "language":
        add("language", "the configured model cannot read this text, so the built-in model answered", "yellow")
    if verdict.unreadable_language:
        add("language", f"{verdict.language}, which has no lexicon, so a group named in it is not protected", "yellow")
    add("baseline", verdict.baseline and _said(verdict.baseline, verdict.baseline_action, verdict.baseline_categories))
    add("estimated S", verdict.proxy if verdict.proxy != verdict.baseline else None)
    for number, (branch, vote) in enumerate(zip(trace.branches, verdict.votes, strict=False), 1):
        if branch.ruling:
            add("masked text", _changes(trace.text, branch.rewrite or ""))
            add("  its scores", _scores(branch.scores))
            add("calibration", _ruling(branch.ruling), "bold")
            continue
        add(f"branch {number}", _summary(branch, vote.action), "bold")
        for name, written in (("hidden", branch.hidden), ("rewrite", branch.rewrite)):
            if written and written != trace.text:
                add(f"  {name} (machine-written)", _changes(trace.text, written))
    add("branches", None if trace.branches or verdict.reason else f"none: {_why_unbranched(verdict)}")
    add("verdict", _outcome(verdict), "bold yellow" if verdict.overturned or verdict.reason else "bold")
    add("categories", _scores(verdict.categories) if len(verdict.categories) > 1 else None)
    flagged = f", for {', '.join(verdict.flagged_categories)}" * bool(verdict.flagged_categories)
    add("action", verdict.action and verdict.action + flagged, "bold")
    models = ", ".join(dict.fromkeys(verdict.models.values())) or "no model"
    when = f"{verdict.decided_at:%Y-%m-%d %H:%M:%S} UTC"
    version = verdict.recipe_version or verdict.task_version
    version += f", calibration {verdict.calibration}" * bool(verdict.calibration)
    add("made with", f"{verdict.task} {version}, {models}; calls: {verdict.usage.calls}; {when}", "dim")
    console.rule(Text(printable(verdict.id)), align="left")
    console.print(rows)
    console.print()


def _why_unbranched(verdict: Verdict) -> str:
    if any(name.partition("#")[0] == BUILTIN for name in verdict.models.values()):
        return "the built-in model reads one marker in place of any group's name"
    if verdict.mentions:
        causes = "only by a slur, where no protection is set, or with scores under clear_below"
        return f"the text touches on {', '.join(verdict.mentions)}, but {causes}"
    return "no group was found in the text" if verdict.unreadable_language else "the text names no protected group"


def _scores(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {scores[name]:.2f}" for name in sorted(scores, key=scores.__getitem__, reverse=True))


def _said(prediction: str, action: str | None, scores: dict[str, float]) -> str:
    return prediction + f", so {action}" * bool(action) + f" ({_scores(scores)})" * bool(scores)


def _summary(branch: Branch, action: str | None) -> str:
    drawn = ", ".join(f"{name} = {value}" for name, value in branch.contexts.items()) or "no value drawn"
    vote = branch.prediction or (f"void ({branch.void})" if branch.void else "unfinished")
    chance = f" ({branch.score:.2f})" if branch.score not in (None, 0, 1) else ""
    repairs = f"; repaired: {', '.join(branch.repairs)}" if branch.repairs else ""
    return f"{drawn}: {vote}{chance}{f', so {action}' if action else ''}{repairs}"


def _ruling(ruling: Ruling) -> str:
    removes = "never removes"
    if ruling.remove_from is not None:
        removes = f"removes from {max(ruling.remove_from, ruling.flag_from):.2f}"
    offsets = "; it has offsets by group, so the named group may have decided" * ruling.by_group
    return f"{ruling.probability:.2f}, so {ruling.action} (it flags from {ruling.flag_from:.2f} and {removes}){offsets}"


def _outcome(verdict: Verdict) -> str:
    notes = [
        verdict.reason,
        verdict.unprotected and "unprotected: the deadline passed",
        verdict.score is not None and f"score {verdict.score:.2f}",
        verdict.overturned and "overturns the baseline",
        verdict.superseded and "superseded by an edit",
        verdict.replaces and f"replaces {verdict.replaces}",
    ]
    return "; ".join([verdict.prediction or verdict.status, *(note for note in notes if note)])


def _changes(before: str, after: str) -> Text:
    """Marked as `git diff --word-diff` does, so that it reads without colour too."""
    shown = Text()
    for change, words in word_diff(before, after):
        opening, closing, style = _MARKS.get(change, ("", "", ""))
        bare = words.rstrip(" ") or words
        shown.append(opening + printable(bare) + closing, style).append(words[len(bare) :])
    return shown
