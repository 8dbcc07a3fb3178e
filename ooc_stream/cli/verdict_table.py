"""`run`'s table, a row at a time: what the plain model would do with each text, and what we do."""

from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ooc_stream.messages import Trace, Verdict
from ooc_stream.method.recipe import Recipe
from ooc_stream.text import printable

_ID_WIDTH, _ANSWER_WIDTH = 11, 14
_EXAMPLES = 3


def show_heading(console: Console, with_plain: bool) -> None:
    _show(console, "id", ["plain model", "protected"] if with_plain else ["verdict"], "text", "bold")


def show_row(console: Console, trace: Trace, recipe: Recipe, with_plain: bool) -> None:
    verdict = trace.verdict
    # A task that leaves all to the vote is asked for its label, not for an action.
    moderates = recipe.task.contested == "review"
    plain = verdict.baseline_action if moderates else verdict.baseline
    plain_score = verdict.baseline_categories.get(_deciding(verdict))
    ours = verdict.action if moderates else verdict.prediction or verdict.action
    text = trace.text[:200] + " (superseded)" * verdict.superseded
    answers = [_scored(plain, plain_score)] * with_plain + [_scored(ours, None if verdict.reason else verdict.score)]
    _show(console, verdict.id, answers, text, "yellow" if verdict.overturned or verdict.reason else "")
    if verdict.reason:
        _show(console, "", [""] * len(answers), _why(verdict, recipe.editor.read(trace.text).groups), "dim")


def _deciding(verdict: Verdict) -> str:
    scores = verdict.baseline_categories
    return max(verdict.flagged_categories or scores, key=lambda name: scores.get(name, 0.0), default="")


def _scored(answer: str | None, score: float | None) -> str:
    return (answer or "-") + ("" if score is None else f" {score:.2f}")


def _why(verdict: Verdict, named: Mapping[str, Sequence[str]]) -> str:
    differing = [vote for vote in verdict.votes if vote.action and vote.action != verdict.baseline_action]
    if verdict.reason != "contested" or not verdict.baseline_action or not differing:
        return verdict.reason or ""
    action = differing[0].action
    drawn = (vote.contexts.items() for vote in differing if vote.action == action)
    swapped = sorted(([group for name, group in own if group not in named.get(name, ())] for own in drawn), key=len)
    shown = dict.fromkeys(" + ".join(groups) or "neutral words" for groups in swapped)
    return f"contested: it would {action} this with {', '.join(list(shown)[:_EXAMPLES])}"


def _show(console: Console, name: str, answers: list[str], text: str, style: str) -> None:
    row = Table.grid(padding=(0, 1))
    for width in (_ID_WIDTH, *[_ANSWER_WIDTH] * len(answers), None):
        row.add_column(width=width, overflow="fold")
    row.add_row(*(Text(printable(cell), style) for cell in (name, *answers, text)))
    console.print(row)
