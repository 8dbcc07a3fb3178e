"""Folds a comment's history into its standing. Everything that says what stands asks this module.

- A person's decision on a text stands until a person changes it. No rejudgement, retry, repeat or deadline does.
- An edit of a comment that a person removed waits for a person, and so do the edits after it. Others are judged as new.
- An appeal or a report changes no action. It stays open until a person decides on the comment, or until it lapses.
- Unless the team has chosen otherwise, a deadline removes only what a model has flagged, and so never a failure.
- A decision that is undone is as if it had never been made.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ooc_stream.messages import Action, Verdict
from ooc_stream.messages.outcome import AppealResult, Basis
from ooc_stream.standing.facts import (
    Appealed,
    AppealLapsed,
    Decided,
    Fact,
    Judged,
    Reported,
    ReportsLapsed,
    ReviewLapsed,
    Undone,
    findings,
)

OVERTAKING_SECONDS = 3600
"""A decision that names no text, and comes no more than this before the first verdict, is about that verdict's text."""


class Appeal(NamedTuple):
    filed: Appealed
    against: Action
    decider: str | None
    """The moderator whose decision it contests."""
    result: AppealResult | None = None


class Standing(NamedTuple):
    """What stands for a comment after one fact."""

    cause: Fact
    action: Action
    basis: Basis | Literal["unjudged"]
    """`unjudged` while there are only appeals or reports, about a comment that we do not know. No site is told that."""
    since: float
    """When this action came to stand for this text."""
    replaces: Action | None
    """The `allow` or `remove` that stood for this text before, if it was another action."""
    text_hash: str
    written_at: float
    """When this text was first judged."""
    judged: Judged | None
    """The latest verdict on this text."""
    decision: Decided | None
    held: bool
    """It is an edit of what a person removed, and no person has decided on it."""
    provisional: bool
    """The model has acted on it, and still asks for a person."""
    appeal: Appeal | None
    """The open one."""
    answered: Appeal | None
    """The one that this standing answers."""
    reports: int
    """The open ones."""
    reports_since: float | None
    reported: bool
    """Whether the decision answers reports."""

    @property
    def by(self) -> Literal["model", "person"]:
        return "person" if self.decision else "model"

    @property
    def verdict(self) -> Verdict | None:
        return self.judged.verdict if self.judged else None

    @property
    def undecided(self) -> bool:
        return self.provisional or (self.action == "review" and self.basis != "unjudged")

    @property
    def waits(self) -> bool:
        """Whether it needs a person."""
        return self.undecided or bool(self.appeal or self.reports)


def fold(history: Iterable[Fact]) -> list[Standing]:
    """The standing after each fact, so the last is the present one. The first facts may give none."""
    state, steps = _State(), list[Standing]()
    for fact in history:
        state.take(fact, steps[-1] if steps else None)
        if steps or state.texts or state.appeal or state.reports:
            steps.append(state.standing(fact, steps[-1] if steps else None))
    return steps


def standing_of(history: Iterable[Fact]) -> Standing | None:
    return steps[-1] if (steps := fold(history)) else None


@dataclass
class _Text:
    """One spell in which a text was the comment's latest."""

    text_hash: str
    began: float
    judged: Judged | None = None
    lapse: ReviewLapsed | None = None


class _Ruling(NamedTuple):
    """A decision that has not been undone, with what it closed."""

    decision: Decided
    text_hash: str
    appeal: Appeal | None = None
    reports: int = 0
    reports_since: float | None = None


@dataclass
class _State:
    texts: list[_Text] = field(default_factory=list)
    rulings: list[_Ruling] = field(default_factory=list)
    appeal: Appeal | None = None
    answered: Appeal | None = None
    reports: int = 0
    reports_since: float | None = None

    def take(self, fact: Fact, before: Standing | None) -> None:
        match fact:
            case Judged():
                self._judge(fact)
            case Decided():
                self._decide(fact)
            case Undone():
                self._undo(fact.decision_id)
            case Appealed() if not self.appeal:
                decider = before.decision.moderator if before and before.decision else None
                self.appeal = Appeal(fact, before.action if before else "review", decider)
            case Reported():
                self.reports, self.reports_since = self.reports + fact.reports, self.reports_since or fact.at
            case ReviewLapsed() if before and before.undecided and before.text_hash == fact.text_hash:
                self.texts[-1].lapse = fact
            case AppealLapsed() if self.appeal:
                self.answered, self.appeal = self.appeal._replace(result="expired"), None
            case ReportsLapsed():
                self.reports, self.reports_since = 0, None

    def _judge(self, judged: Judged) -> None:
        text_hash, latest = judged.verdict.text_hash, self.texts[-1] if self.texts else None
        if judged.verdict.superseded:
            return
        if latest and not (latest.text_hash or latest.judged) and judged.at - latest.began <= OVERTAKING_SECONDS:
            self.rulings = [each._replace(text_hash=each.text_hash or text_hash) for each in self.rulings]
            latest.text_hash = text_hash
        if not latest or latest.text_hash != text_hash:
            self.texts.append(_Text(text_hash, judged.at, judged))
            self.answered = None
        elif not (judged.failed and latest.judged):
            # The time for a review starts anew once a replay has judged the text.
            latest.judged, latest.lapse = judged, None if latest.judged and latest.judged.failed else latest.lapse

    def _decide(self, decision: Decided) -> None:
        if not self.texts and (decision.on_site or not decision.text_hash):
            self.texts.append(_Text(decision.text_hash, decision.at))
        if not self.texts or decision.text_hash not in ("", self.texts[-1].text_hash):
            self.rulings.append(_Ruling(decision, decision.text_hash))
            return
        self.rulings.append(_Ruling(decision, self.texts[-1].text_hash, self.appeal, self.reports, self.reports_since))
        self.answered = self.appeal and self.appeal._replace(result=_result(self.appeal, decision))
        self.appeal, self.reports, self.reports_since = None, 0, None

    def _undo(self, decision_id: str) -> None:
        for ruling in [each for each in self.rulings if each.decision.id == decision_id]:
            self.rulings.remove(ruling)
            self.appeal, self.answered = ruling.appeal or self.appeal, None
            self.reports, self.reports_since = self.reports + ruling.reports, ruling.reports_since or self.reports_since

    def standing(self, cause: Fact, before: Standing | None) -> Standing:
        text = self.texts[-1] if self.texts else _Text("", cause.at)
        rulings = {ruling.text_hash: ruling for ruling in self.rulings}
        ruling = rulings.get(text.text_hash)
        last_seen = next((rulings[each.text_hash] for each in reversed(self.texts) if each.text_hash in rulings), None)
        held = bool(not ruling and last_seen and last_seen.decision.action == "remove")
        action, basis = _without_a_person(text, held)
        if ruling:
            action, basis = ruling.decision.action, "decision"
        since, replaces = cause.at, None
        same_text = before and before.written_at == text.began and before.text_hash in ("", text.text_hash)
        if before and same_text and before.basis != "unjudged":
            if before.action == action:
                since, replaces = before.since, before.replaces
            else:
                replaces = before.replaces if before.action == "review" else before.action
        return Standing(
            cause=cause,
            action=action,
            basis=basis,
            since=since,
            replaces=None if replaces == action else replaces,
            text_hash=text.text_hash,
            written_at=text.began,
            judged=text.judged,
            decision=ruling.decision if ruling else None,
            held=held,
            provisional=bool(not (ruling or text.lapse) and text.judged and text.judged.verdict.status != "decided"),
            appeal=self.appeal,
            answered=self.answered,
            reports=self.reports,
            reports_since=self.reports_since,
            reported=bool(ruling and ruling.reports),
        )


def _without_a_person(text: _Text, held: bool) -> tuple[Action, Basis | Literal["unjudged"]]:
    if not text.judged:
        return "review", "unjudged"
    if held:
        # Whatever the team chose for others, only a person brings back what a person removed.
        return ("remove", "deadline") if text.lapse else ("review", "edit")
    if text.lapse and text.judged.action == "review":
        if text.judged.verdict.reason == "self_harm":
            return "allow", "deadline"  # A cry for help is no offence, so lack of time never removes one.
        return text.lapse.action or ("remove" if findings(text.judged.verdict) else "allow"), "deadline"
    return text.judged.action, "failure" if text.judged.failed else "verdict"


def _result(appeal: Appeal, decision: Decided) -> AppealResult:
    """To keep down what was only held for review is no reversal."""
    return "upheld" if (decision.action == "allow") == (appeal.against == "allow") else "reversed"
