"""Matches one id's verdicts with what is known about it.

The result depends on what has arrived and not on the order, so redelivery changes nothing and a rebuild agrees.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple

from ooc_stream.audit.rows import JoinedRow, Observation, seconds
from ooc_stream.audit.spelling import category_key
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.messages import Label, Verdict
from ooc_stream.messages.audit import Decided, Prediction
from ooc_stream.messages.cells import NO_GROUP
from ooc_stream.messages.fields import MAX_GROUPS
from ooc_stream.policy.actions import ACTIONS

MAX_VERDICTS = 64
MAX_FACTS = 512
"""Of one id, where each group is a fact. Beyond these the oldest go, so that endless edits cost no more than a few."""

_GROUPS, _INFERRED = "groups:", "inferred:"
_LANGUAGE = re.compile(r"([a-z]{2,16})(?:[-_][\w-]{1,16})?")
_NO_LANGUAGE = NO_GROUP | {"und"}
_IN_ORDER, _WORST_FIRST = "in_order ", "worst_first "
_CHOSEN_REVIEWS = ("contested", "tie", "self_harm")
"""The reasons for `needs_review` that are no failure."""


class KeptVerdict(NamedTuple):
    """What is kept of a verdict."""

    task: str
    verdict_id: str
    replaces: str | None
    text: str
    """The text's hash."""
    revision: int | None
    number: int
    decided: float
    arrived: float
    outcome: Observation


class Fact(NamedTuple):
    """One field of a label."""

    task: str
    text: str | None
    revision: int | None
    name: str
    value: tuple[str, ...]
    made: float
    """By the source's clock; the newest wins."""
    number: int
    arrived: float


class Match(NamedTuple):
    row: JoinedRow
    number: int
    decided: float
    at: float
    hashed: bool
    """Whether its text is known by a hash, so that copies can be told."""
    source: Literal["given", "spot_check", "queue"] = "given"
    """Where its label came from. The queue's are no fair sample, so they may teach a model but never measure one."""


def outcome_of(verdict: Verdict | Prediction, vocabulary: Vocabulary) -> Observation:
    prediction, baseline = (name and vocabulary.read_label(name) for name in (verdict.prediction, verdict.baseline))
    action = verdict.action if verdict.action in ACTIONS else None
    if verdict.status == "needs_review" or not prediction:
        prediction, action = None, "review" if action == "review" and verdict.reason in _CHOSEN_REVIEWS else None
    if action == "review":
        prediction = vocabulary.positive  # Or sending hard items to people would flatter the figures.
    return Observation(
        judged=True,
        prediction=prediction,
        baseline=baseline,
        proxy=verdict.proxy,
        version=" ".join([verdict.task_version, *sorted(set(verdict.models.values()))]),
        sample_rate=verdict.sample_rate if verdict.audit_sample and 1e-9 <= verdict.sample_rate <= 1 else 0.0,
        mentions=None if verdict.mentions is None else tuple(verdict.mentions),
        action=action,
        rejudged=bool(verdict.replaces),
        rejudged_as=prediction if verdict.replaces else None,
        contested=verdict.reason == "contested",
        baseline_action=verdict.baseline_action if verdict.baseline_action in ACTIONS else None,
        categories=_categories(verdict.flagged_categories) if prediction else None,
        baseline_categories=_categories(verdict.baseline_flagged_categories) if baseline else None,
        unreadable=str(verdict.language or "und")[:16] if verdict.unreadable_language else None,
        language=language_of(verdict.language),
    )


def language_of(written: object) -> str | None:
    """Without its region, so that `pt-BR` and `PT` are one language."""
    found = _LANGUAGE.fullmatch(written.strip().lower()) if isinstance(written, str) else None
    return found[1] if found and found[1] not in _NO_LANGUAGE else None


def _categories(names: Sequence[str | None] | None) -> tuple[str, ...] | None:
    return None if names is None else tuple(sorted({category_key(name) for name in names if name}))


def judged_from(verdict: Verdict | Decided, vocabulary: Vocabulary, number: int, arrived: float) -> KeptVerdict:
    names = verdict.verdict_id, verdict.replaces, verdict.text_hash, verdict.revision
    decided = seconds(verdict.decided_at) if verdict.decided_at else arrived
    return KeptVerdict(vocabulary.name, *names, number, decided, arrived, outcome_of(verdict, vocabulary))


def first_votes(verdict: Verdict | Prediction, vocabulary: Vocabulary) -> tuple[tuple[str, str, bool], ...]:
    """Later rounds happen only on disagreement, so they are no random sample."""
    return tuple(
        (context, value, vote.prediction == vocabulary.positive)
        for vote in verdict.votes
        if vote.round == 1 and vote.prediction and not vote.void
        for context, value in vote.contexts.items()
    )


def facts_from(label: Label, vocabulary: Vocabulary, number: int, arrived: float) -> list[Fact]:
    """Raises `BadInput` if the label does not fit the task."""
    source = _INFERRED if label.inferred else _GROUPS
    # No groups at all is an answer too, and wins over inferred ones.
    groups = {"": []} if label.groups == {} else label.groups or {}
    values = {source + attribute: tuple(sorted(names)) for attribute, names in groups.items()}
    if (categories := _categories(label.categories)) is not None:
        values["categories"] = categories
    for name in "label", "incumbent":
        if written := getattr(label, name):
            values[name] = (vocabulary.read_label(written),)
    if label.adjustment and vocabulary.variable:
        values["adjustment"] = (vocabulary.read_adjustment(label.adjustment),)
    # A date in the future would beat every correction.
    made = min(seconds(label.labelled_at), arrived or math.inf) if label.labelled_at else arrived
    mark = f"{label.from_queue} " if label.from_queue else ""
    if label.from_queue == "undone":
        # An empty value, being newer, takes the place of the label under either mark.
        mark, values = "", {f"{each}label": () for each in (_IN_ORDER, _WORST_FIRST)}
    return [
        Fact(vocabulary.name, label.text_hash, label.revision, mark + name, value, made, number, arrived)
        for name, value in values.items()
    ]


@dataclass
class ItemHistory:
    """All that is known of one id."""

    verdicts: list[KeptVerdict] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    """Those known to have this id. A label that names none is filed under each that it fits."""

    @property
    def can_match(self) -> bool:
        return bool(self.facts and self.verdicts) or any(fact.name == "incumbent" for fact in self.facts)

    def add_verdict(self, new: KeptVerdict) -> bool:
        """False for a repeat."""
        if any(old[:5] == new[:5] for old in self.verdicts):
            return False
        self.verdicts = [*self.verdicts, new][-MAX_VERDICTS:]
        self.claim(new.task)
        return True

    def add_facts(self, facts: list[Fact]) -> None:
        known = {fact[:4]: fact for fact in self.facts}
        for new in facts:
            old = known.get(new[:4], new)
            newest = new if new.made >= old.made else old
            known[new[:4]] = newest._replace(number=old.number, arrived=min(old.arrived, new.arrived))
        self.facts = _newest(sorted(known.values(), key=lambda fact: (fact.made, fact.arrived)), MAX_FACTS)

    def claim(self, task: str) -> None:
        if task not in self.tasks:
            self.tasks.append(task)

    def match(self, vocabulary: Vocabulary, with_queue: bool = False) -> tuple[dict[str, Match], Counter[str]]:
        """The row of each text, and a count of what is left over.

        `with_queue` gives a text that has no other label the one from the review queue.
        """
        verdicts = [verdict for verdict in self.verdicts if verdict.task == vocabulary.name]
        facts = [fact for fact in self.facts if fact.task == vocabulary.name]
        standing = _standing(verdicts)
        known, left = _by_text(verdicts, facts)
        matches = {}
        for text in {**standing, **known}:
            verdict, own = standing.get(text), known.get(text, [])
            if not verdict and not any(fact.name == "incumbent" for fact in own):
                left["labels_waiting"] += 1
                continue
            fair, from_queue = _unbiased(verdict, own)
            found = _match(verdict, fair, vocabulary)
            if with_queue and from_queue and not found.row.outcome.label:
                found = _match(verdict, _unmarked([*from_queue, *fair]), vocabulary)._replace(source="queue")
            elif "label" in {fact.name for fact in fair} - {fact.name for fact in own}:
                found = found._replace(source="spot_check")
            if found.row.labelled or found.row.groups:
                matches[text] = found
            if not (found.row.labelled and (found.row.outcome.stratum or found.row.groups)):
                left["labels_from_queue" if from_queue else "verdicts_waiting"] += 1
        return matches, left


def _standing(verdicts: list[KeptVerdict]) -> dict[str, KeptVerdict]:
    """Each text's verdict. It was acted on, so it stays in the record, and a rejudgement is noted beside it."""
    replaced = {verdict.replaces for verdict in verdicts}
    found: dict[str, KeptVerdict] = {}
    for verdict in sorted(verdicts, key=lambda v: (bool(v.replaces), v.verdict_id not in replaced, v.decided)):
        if verdict.replaces and (first := found.get(verdict.text)):
            noted = first.outcome._replace(rejudged=True, rejudged_as=verdict.outcome.prediction)
            found[verdict.text] = first._replace(outcome=noted)
        else:
            found[verdict.text] = verdict
    return found


def _unbiased(verdict: KeptVerdict | None, facts: list[Fact]) -> tuple[list[Fact], list[Fact]]:
    """The facts that may count, and those that may not.

    The review queue holds what the model flagged, so its labels would make every group's flag rate look higher than it
    is. Only those count that it asked for as a random sample, and in the order of arrival.
    """
    facts = [fact for fact in facts if fact.value or fact.name not in (f"{_IN_ORDER}label", f"{_WORST_FIRST}label")]
    if verdict and verdict.outcome.sample_rate:
        facts = [fact._replace(name=fact.name.removeprefix(_IN_ORDER)) for fact in facts]
    queued = [fact for fact in facts if fact.name.startswith((_IN_ORDER, _WORST_FIRST))]
    return [fact for fact in facts if fact not in queued] if queued else facts, queued


def _unmarked(facts: list[Fact]) -> list[Fact]:
    return [fact._replace(name=fact.name.removeprefix(_IN_ORDER).removeprefix(_WORST_FIRST)) for fact in facts]


def _newest(facts: list[Fact], most: int) -> list[Fact]:
    """The last facts that have at most so many values between them."""
    fit = sum(total <= most for total in accumulate(len(fact.value) or 1 for fact in reversed(facts)))
    return facts[len(facts) - fit :]


def _by_text(verdicts: list[KeptVerdict], facts: list[Fact]) -> tuple[dict[str, list[Fact]], Counter[str]]:
    named: list[KeptVerdict | Fact] = [*verdicts, *facts]
    texts = {each.text for each in named if each.text is not None}
    revisions: dict[int | None, set[str]] = {}
    for each in named:
        if each.text is not None and each.revision is not None:
            revisions.setdefault(each.revision, set()).add(each.text)
    if not texts:
        # With no text in sight, as when only an incumbent is audited, the revisions stand for the texts.
        revisions = {fact.revision: {f"revision {fact.revision}"} for fact in facts if fact.revision is not None}
        texts = set().union(*revisions.values()) or {""}
    known: dict[str, list[Fact]] = {}
    lost = set()
    for fact in facts:
        by_revision = fact.revision is not None and revisions
        fits = {fact.text} if fact.text else revisions.get(fact.revision, set()) if by_revision else texts
        if len(fits) == 1:
            known.setdefault(min(fits), []).append(fact)
        else:
            lost.add(("labels_ambiguous" if fits else "labels_waiting", fact.revision))
    return known, Counter(cause for cause, _ in lost)


def _match(verdict: KeptVerdict | None, facts: list[Fact], vocabulary: Vocabulary) -> Match:
    """`facts` run from the oldest to the newest."""
    values = {fact.name: fact.value for fact in facts}
    label, adjustment, incumbent = (values.get(name, [None])[0] for name in ("label", "adjustment", "incumbent"))
    truth = values.get("categories")
    label = label or vocabulary.implied_label(truth)
    prefix = _GROUPS if any(name.startswith(_GROUPS) for name in values) else _INFERRED
    named = {fact.name: fact for fact in facts if fact.name.startswith(prefix) and fact.name != prefix}
    kept = {fact.name.removeprefix(prefix): fact.value for fact in _newest([*named.values()], MAX_GROUPS)}
    groups = tuple(sorted((attribute, vocabulary.read_groups(attribute, names)) for attribute, names in kept.items()))
    stratum = vocabulary.stratum(label, adjustment) if label or adjustment or groups else None
    said = verdict.outcome if verdict else Observation()
    inferred = bool(groups) and prefix == _INFERRED
    outcome = said._replace(label=label, stratum=stratum, incumbent=incumbent, true_categories=truth, inferred=inferred)
    source = verdict or min((fact for fact in facts if fact.name == "incumbent"), key=lambda fact: fact.arrived)
    # The row is as old as its first label, so that a correction leaves it where it is in the window.
    labels = [fact for fact in facts if fact.name in ("label", "adjustment", "categories")] or facts
    at = max(source.arrived, min((fact.arrived for fact in labels), default=0.0))
    hashed = bool(source.text or any(fact.text for fact in facts))
    return Match(JoinedRow(outcome, groups), source.number, verdict.decided if verdict else source.arrived, at, hashed)


def copy_key(text: str, row: JoinedRow) -> tuple[tuple[object, ...], tuple[object, ...]]:
    """What makes rows of different ids copies of one text, and the answer that this copy got.

    Copies count once. But a known text with a new answer shows that the model has changed, and then every text counts
    once more. To count only the texts that changed would choose rows by their prediction.
    """
    outcome = row.outcome
    answer = outcome.prediction, outcome.action, outcome.categories, outcome.baseline, outcome.incumbent
    return (text, row.groups, outcome.label, outcome.stratum, outcome.version), answer
