"""Reads a file's decoded rows for the auditor. Rows that are alike but for their id and text are checked only once."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice
from typing import Any, Protocol

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError

from ooc_stream.audit.join.history import (
    Fact,
    ItemHistory,
    KeptVerdict,
    facts_from,
    first_votes,
    language_of,
    outcome_of,
)
from ooc_stream.audit.rows import MAX_KINDS, JoinedRow, Line, Observation, seconds
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.errors import BadInput
from ooc_stream.mentions.languages import is_mainly_english
from ooc_stream.mentions.lexicons import ENGLISH
from ooc_stream.messages import Item, Label, text_hash, validate
from ooc_stream.messages.audit import Prediction
from ooc_stream.messages.fields import MAX_NAME_CHARS, MAX_TEXT_CHARS, Id, Name, Revision
from ooc_stream.policy.actions import Policy

_TOLD = ("label", "groups", "adjustment", "incumbent", "inferred")
_CONTENT = frozenset({*Prediction.model_fields, *_TOLD, "task", "labelled_at"})
"""Without `categories`, which is a list in a label and holds scores in a verdict."""
_NAMING = frozenset({"text_hash", "revision", "decided_at"})
_NAME: TypeAdapter[str | None] = TypeAdapter(Name)
_LANGUAGE_CHARS = 200
_FIRST_ROWS = 10_000
"""Those from which a file's labels are learnt."""


class Table(Protocol):
    rejected: int

    def rows(self) -> Iterator[tuple[int, dict[str, Any]]]: ...

    def reject(self, line: int, cause: object) -> None: ...


class _Naming(BaseModel):
    id: Id | None = None
    text_hash: Name = None
    revision: Revision = None
    decided_at: datetime | None = None


@dataclass(frozen=True, slots=True, eq=False)
class _Kind:
    row: JoinedRow
    """With only what the row itself says."""
    facts: list[Fact]
    other_task: bool = False


_Record = tuple[_Kind, str | int, int, str | None, float, _Naming | None]


class _Ahead:
    """A table whose first rows have been read already."""

    def __init__(self, table: Table) -> None:
        self.table, rows = table, table.rows()
        self.first: list[tuple[int, dict[str, Any]]] = []
        self.rejected: list[int] = []
        """How many rows the reader had rejected before each of those."""
        for row in islice(rows, _FIRST_ROWS):
            self.first.append(row)
            self.rejected.append(table.rejected)
        self.rows = chain(self.first, rows)

    def names(self, column: str) -> Counter[str]:
        values = (fields.get(column) for _, fields in self.first)
        names: Counter[str] = Counter()
        for value, count in Counter(value for value in values if isinstance(value, str | int | float)).items():
            with suppress(ValidationError):  # Its row is reported when its turn comes.
                if name := _NAME.validate_python(value):
                    names[name] += count
        return names


class FileRows:
    def __init__(
        self, vocabulary: Vocabulary, counts: Counter[str], infer: bool = True, policy: Policy | None = None
    ) -> None:
        """`policy` says which categories are flagged in a row that has only their scores."""
        self.vocabulary, self.counts, self._infer, self._policy = vocabulary, counts, infer, policy
        self.read = 0
        """The rows of the predictions' file that could be used."""
        self.unfit = 0
        """The rows that the file's reader gave, but that say something else than the task or an audit expects."""

    def alone(self, table: Table) -> Iterator[Line]:
        for kind, item, position, text, decided, _ in self._records(self._open(table)[0], predictions=True):
            yield kind.row, item, position, text, decided

    def joined(self, table: Table, labels: Table) -> Iterator[Line]:
        """As on the topics, a label goes to the text that it names, and the newest wins."""
        told: dict[str | int, list[_Record]] = defaultdict(list)
        predicted, labelled = self._open(table, labels)
        for record in self._records(labelled, predictions=False):
            told[record[1]].append(record)
        records = list(self._records(predicted, predictions=True))
        judged: dict[str | int, list[_Record]] = defaultdict(list)
        for record in records:
            judged[record[1]].append(record)
        self.counts["labels_waiting"] += len(told.keys() - judged.keys())
        alike: dict[tuple[_Kind, ...], JoinedRow] = {}
        spoken: dict[tuple[JoinedRow, Observation], JoinedRow] = {}
        found: dict[str | int, dict[str, JoinedRow]] = {}
        for kind, item, position, text, decided, _ in records:
            own, known = judged[item], told.get(item, [])
            if len(own) == 1 and not any(record[5] for record in known):
                key = (kind, *(record[0] for record in known))
                row = alike[key] = alike.get(key) or self._match(own, known).get(text or "", kind.row)
            else:
                found[item] = found.get(item) or self._match(own, known)
                row = found[item].get(text or "", kind.row)
            if known and (outcome := _in_language(row.outcome, known[-1][0].row.outcome)) != row.outcome:
                row = spoken.setdefault((row, outcome), replace(row, outcome=outcome))
            self.counts["verdicts_waiting"] += not row.labelled
            yield row, item, position, text, decided

    def _open(self, *tables: Table) -> list[_Ahead]:
        opened = [_Ahead(table) for table in tables]
        labels = sum((each.names("label") for each in opened), Counter[str]())
        self.vocabulary.learn(labels, opened[0].names("prediction") or opened[0].names("incumbent"))
        return opened

    def _match(self, own: list[_Record], told: list[_Record]) -> dict[str, JoinedRow]:
        history, votes = ItemHistory(), {}
        for kind, _, position, text, _, naming in own:
            text, revision = text or "", naming.revision if naming else None
            votes[text] = kind.row.votes
            if kind.row.outcome.judged:
                replaces = "an earlier one" if kind.row.outcome.rejudged else None
                names = self.vocabulary.name, str(position), replaces, text, revision
                history.add_verdict(KeptVerdict(*names, position, position, 0.0, kind.row.outcome))
            history.add_facts([fact._replace(text=text, made=-1.0) for fact in kind.facts])
        for kind, _, _, text, _, naming in told:
            # A label's own copy of the text may have been tidied, so only a `text_hash` can name one that is absent.
            named = text in votes or (naming and (naming.id or (naming.text_hash and "" not in votes)))
            revision = naming.revision if naming else None
            history.add_facts([fact._replace(text=text if named else None, revision=revision) for fact in kind.facts])
        matches, left = history.match(self.vocabulary)
        self.counts.update({cause: count for cause, count in left.items() if cause != "verdicts_waiting"})
        return {text: replace(match.row, votes=votes.get(text, ())) for text, match in matches.items()}

    def _records(self, ahead: _Ahead, predictions: bool) -> Iterator[_Record]:
        table, early = ahead.table, ahead.rejected
        kinds: dict[bytes, _Kind] = {}
        dumps, simple = orjson.dumps, _CONTENT.issuperset
        position, used, rejected_here = 0, 0, 0
        for line, fields in ahead.rows:
            position += 1
            item, text, decided, naming = fields.pop("id", None), fields.pop("text", None), 0.0, None
            try:
                if type(item) is str and 0 < len(item) <= MAX_NAME_CHARS:
                    item = item.strip()
                elif item is not None:
                    item = str(item) if type(item) is int else item and validate(_Naming, {"id": item}).id
                if text and type(text) is str:
                    if self._infer:
                        self._add_reading(fields, text[:MAX_TEXT_CHARS])
                    text = text_hash(text)
                else:
                    text = None
                if not simple(fields):
                    if not _NAMING.isdisjoint(fields):
                        naming = validate(_Naming, {name: fields.get(name) for name in _NAMING})
                        text = naming.text_hash or text
                        decided = seconds(naming.decided_at) if naming.decided_at else 0.0
                    fields = self._content(fields)
                if not item and not predictions:
                    if not text:
                        raise BadInput("a label needs an id")
                    # `run` numbers such rows by their line, and the text proves that it is the same row.
                    item, naming = str(line), _Naming(id=str(line))
                try:
                    kind = kinds.get(key := dumps(fields))
                except orjson.JSONEncodeError:
                    raise BadInput("a value is too large or too deeply nested") from None
                if kind is None:
                    if len(kinds) == MAX_KINDS:
                        kinds.clear()
                    kind = kinds[key] = self._kind(fields, predictions)
            except BadInput as error:
                rejected_here += 1
                self.unfit += 1
                table.reject(line, error)
                continue
            if kind.other_task:
                self.counts["other_task"] += 1
                continue
            used += 1
            skipped = early[position - 1] if position <= _FIRST_ROWS else table.rejected - rejected_here
            yield kind, item or line, position + skipped, text, decided, naming
        self.read = used

    def _add_reading(self, fields: dict[str, Any], text: str) -> None:
        """What the text tells and the row does not, under the names that a label and a verdict use."""
        if fields.get("groups") is None:
            found = self.vocabulary.read(text)
            fields |= {"groups": found.groups, "inferred": True} if found.groups else {}
            fields["language"] = fields.get("language") or found.language
            fields |= {} if found.readable else {"unreadable_language": True}
        elif not fields.get("language"):
            start = text[:_LANGUAGE_CHARS]
            fields["language"] = ENGLISH if is_mainly_english(start) else self.vocabulary.read(start).language

    def _content(self, fields: dict[str, Any]) -> dict[str, Any]:
        content = {name: value for name, value in fields.items() if name in _CONTENT}
        for whose in "", "baseline_":
            scores, flagged = fields.get(f"{whose}categories"), f"{whose}flagged_categories"
            if not isinstance(scores, dict) or not any(isinstance(score, float) for score in scores.values()):
                if not whose:
                    content["categories"] = scores
                if scores == {}:
                    content.pop(flagged, None)  # The verdict is older than categories.
            elif self._policy and all(isinstance(score, int | float) for score in scores.values()):
                content.setdefault(flagged, self._policy.flagged(scores))
        return content

    def _kind(self, fields: dict[str, Any], predictions: bool) -> _Kind:
        # An item's fields are a label's, but it need not tell the auditor anything.
        item = validate(Item, fields | {"id": "any", "text": "any"})
        label = validate(Label, fields | {"id": "any"}) if item.tells_auditor else None
        if self.vocabulary.task and item.task not in (None, self.vocabulary.name):
            return _Kind(JoinedRow(Observation()), [], other_task=True)
        facts = facts_from(label, self.vocabulary, 0, 0.0) if label else []
        unreadable = str(fields.get("language"))[:16] if fields.get("unreadable_language") is True else None
        row = JoinedRow(Observation(unreadable=unreadable, language=language_of(fields.get("language"))))
        if predictions:
            said = validate(Prediction, fields)
            if "prediction" in fields or said.status == "needs_review":
                row = JoinedRow(outcome_of(said, self.vocabulary), votes=first_votes(said, self.vocabulary))
            elif not item.incumbent:
                raise BadInput("it has no prediction; write null, or the status needs_review, for an undecided item")
            verdict = KeptVerdict(self.vocabulary.name, "", None, "", None, 0, 0.0, 0.0, row.outcome)
            if match := ItemHistory([verdict] * row.outcome.judged, facts).match(self.vocabulary)[0].get(""):
                outcome = _in_language(match.row.outcome, row.outcome)
                row = JoinedRow(outcome, match.row.groups, row.votes)
        return _Kind(row, facts)


def _in_language(outcome: Observation, other: Observation) -> Observation:
    """With what the other knows of the text's language, where it knows nothing itself."""
    if not (other.language or other.unreadable):
        return outcome
    return outcome._replace(
        language=outcome.language or other.language, unreadable=outcome.unreadable or other.unreadable
    )
