"""What the console says to a moderator about a comment. What its author is told is in standing/letters."""

from typing import NamedTuple

from ooc_stream.messages import Action, Verdict, Vote
from ooc_stream.reports.words import counted, share
from ooc_stream.settings.model import BUILTIN
from ooc_stream.standing.facts import Judged
from ooc_stream.standing.fold import Standing
from ooc_stream.standing.letters.account import same_for_all_groups
from ooc_stream.text import printable
from ooc_stream.web.console.formats import words

DONE = {"allow": "Allowed", "review": "Sent to review", "remove": "Removed"}
WOULD = {"allow": "Allow", "review": "Review", "remove": "Remove"}
DELIVERIES = {
    "waiting": "about to be passed on",
    "sending": "being passed on",
    "sent": "passed on",
    "withdrawn": "never passed on",
}
REFUSALS = {
    "gone": "Nothing was saved: that comment has been deleted from the record.",
    "edited": "Nothing was saved: that comment was edited or judged again meanwhile.",
    "decided": "Nothing was saved: someone has decided on that comment meanwhile.",
    "taken": "Another moderator has that comment now, or has decided it, so nothing was changed.",
    "own": "Nothing was saved: that appeal is against your own decision, so a colleague must answer it.",
    "others": "Nothing was changed: only a lead can undo another person's decision.",
}

_LANGUAGES = {
    "ar": "Arabic", "de": "German", "en": "English", "es": "Spanish", "fr": "French", "hi": "Hindi", "it": "Italian",
    "nl": "Dutch", "pl": "Polish", "pt": "Portuguese", "zh": "Chinese", "und": "Not known",
}  # fmt: skip

_FAILURES = {
    "blocked": "The model's provider would not take this comment, which often means that it is severe.",
    "filtered": "The model's provider withheld the answer, which often means that the comment is severe.",
    "refused": "The model declined to work on this comment.",
    "too_long": "The comment is too long for the model.",
}


class Reading(NamedTuple):
    """What the model made of some versions of a text."""

    version: str
    action: Action | None
    prediction: str | None
    scores: list[float]


def why(judged: Judged | None) -> tuple[str, str]:
    """What the model made of a text: a headline, and a sentence or two."""
    if not judged:
        return "The model has not seen it", "The site has told us about this id, but the record has no verdict on it."
    verdict, action = judged.verdict, judged.action
    reason, kinds = verdict.reason, _categories(verdict)
    if judged.failed:
        return "It could not be judged", f"So it was left to a person. The cause given is “{reason}”."
    if reason == "self_harm":
        return (
            "This person may need help",
            "The model thinks that the comment speaks of suicide or self-harm, so it has left it to a person. "
            "To ask for help is no abuse.",
        )
    if reason == "unreadable_language":
        return "The model cannot read its language", "So its answer counts for nothing, and a person must decide."
    if reason == "contested":
        return (
            "The group it names would have decided",
            f"The model answered differently{kinds and f' about {kinds}'} when the comment named other groups. "
            "That is no fair ground for a verdict.",
        )
    if _by_fitted_rule(verdict) and not reason:
        odds = f"A rule fitted to your team's labels is {share(verdict.score or 0)} sure that people would flag it."
        return {"allow": "The rule let it pass", "review": "The rule is unsure", "remove": "The rule flagged it"}[
            action
        ], odds
    if reason == "tie":
        return "The model was split", "Its readings of this comment were evenly divided."
    if verdict.unprotected or reason == "deadline":
        first = " Its first answer was to remove it, and that was used as it was." * (action == "remove")
        return "The model ran out of time", f"No full verdict was ready within the deadline.{first}"
    if reason:
        cause = next((said for name, said in _FAILURES.items() if name in reason), "The model gave no usable answer.")
        return "The model could not judge it", f"{cause} The reason given is “{reason}”."
    if action == "review":
        return (
            "The model is unsure",
            f"Its score{kinds and f' for {kinds}'} is enough to ask a person, but not to remove.",
        )
    same = " It said the same when the comment named other groups." * same_for_all_groups(verdict)
    if action == "remove":
        return "The model flagged it", f"It reached the limit for removal{kinds and f', for {kinds}'}.{same}"
    return "The model found nothing wrong", f"It stayed below every limit of your policy.{same}"


def how_it_read(verdict: Verdict) -> str:
    """The built-in model's part in a verdict, if it had one."""
    backup = verdict.backup
    if backup and backup.role == "language":
        return "Your own model cannot read this language, so the built-in model answered."
    if backup and backup.passage:
        return "The comment is long, so the built-in model chose this part for your own model to judge:"
    if verdict.mentions and any(name.partition("#")[0] == BUILTIN for name in verdict.models.values()):
        return "The model read one marker in place of each group's name, so it could not tell which group is meant."
    return ""


def readings(verdict: Verdict) -> list[Reading]:
    """The text as written, and then one row for all the versions that got the same answer."""
    scores = verdict.baseline_categories
    highest = sorted(scores[name] for name in verdict.flagged_categories if name in scores)[-1:]
    found = [Reading("As written", verdict.baseline_action, verdict.baseline, highest)] * bool(verdict.baseline)
    alike: dict[tuple[Action | None, str | None], list[Vote]] = {}
    for vote in sorted(verdict.votes, key=lambda vote: -(vote.score or 0)):
        alike.setdefault((vote.action, vote.prediction), []).append(vote)
    unnamed = "With any group hidden" if _by_fitted_rule(verdict) else "As written"
    for answer, votes in alike.items():
        named = dict.fromkeys(" + ".join(vote.contexts.values()) for vote in votes if vote.contexts)
        version = f"Naming {', '.join(named)}" if named else unnamed
        found.append(Reading(version, *answer, [vote.score for vote in votes if vote.score is not None]))
    return found


def why_waiting(standing: Standing) -> str:
    """A few words for a list."""
    causes = [
        standing.undecided and standing.basis != "edit" and why(standing.judged)[0],
        standing.basis == "edit" and "An edit of a comment that a person removed",
        standing.appeal and "Its author appeals",
        standing.reports and counted(standing.reports, "report"),
    ]
    return " · ".join(cause for cause in causes if isinstance(cause, str))


def language(code: str) -> str:
    return _LANGUAGES.get(code) or printable(code)


def _by_fitted_rule(verdict: Verdict) -> bool:
    """A calibration may also set thresholds alone, and then groups are swapped as usual."""
    return bool(verdict.calibration and verdict.votes and not any(vote.contexts for vote in verdict.votes))


def _categories(verdict: Verdict) -> str:
    return ", ".join(map(words, verdict.flagged_categories))
