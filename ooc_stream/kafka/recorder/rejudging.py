"""Chooses the texts to judge again, by their ids or by what made their verdicts."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from ooc_stream.kafka.recorder.arrivals import HISTORY_TOPICS
from ooc_stream.kafka.recorder.lookup import at_hand, terms_of, up_to_date
from ooc_stream.kafka.state.forgetting import remembered_traces
from ooc_stream.messages import Action, Item, Trace, Verdict
from ooc_stream.records import history
from ooc_stream.records.database import Record, in_parts
from ooc_stream.records.history import Comment
from ooc_stream.records.tables import verdicts
from ooc_stream.records.terms import Terms
from ooc_stream.settings import Settings
from ooc_stream.standing.facts import Fact, Judged
from ooc_stream.standing.fold import standing_of

Obstacle = Literal["person", "failed", "no text"]


class Chosen(NamedTuple):
    trace: Trace
    action: Action
    """What stands now."""
    facts: Sequence[Fact] = ()
    """Its history, where a record is within reach."""

    def after(self, action: Action) -> Action:
        """What would stand if the model now gave this action. A deadline that has passed may still have a say."""
        verdict = self.trace.verdict
        standing = standing_of([*self.facts, Judged(verdict.verdict_id, inf, action, verdict)])
        return standing.action if standing else action

    @property
    def item(self) -> Item:
        old, trace = self.trace.verdict, self.trace
        return Item(id=old.id, text=trace.text, parent=trace.parent, task=old.task, metadata=old.metadata)


@dataclass
class Selection:
    """A comment is chosen if the verdict that it has now meets every condition. Times are seconds since 1970."""

    ids: Collection[str] = ()
    version: str | None = None
    since: float = 0
    until: float = inf
    found: set[str] = field(default_factory=set)
    """Those of `ids` that are known."""
    left: Counter[Obstacle] = field(default_factory=Counter)

    async def parts(self, settings: Settings) -> AsyncIterator[list[Chosen]]:
        terms = terms_of(settings)
        if self.ids and terms.keeping.texts:
            async with up_to_date(settings, HISTORY_TOPICS) as (record, _):
                if record:
                    async for part in self._from(record, terms):
                        yield part
                    return
        if self.ids:
            # The topics' own index finds a few ids sooner than a record could be made.
            yield self._among(await remembered_traces(settings.kafka, self.ids), terms)
            return
        oldest = time.time() - settings.kafka.trace_retention.total_seconds()
        async with at_hand(settings, HISTORY_TOPICS, oldest) as (record, _):
            async for part in self._from(record, terms if terms.keeping.texts else terms_of(settings, oldest)):
                yield part

    async def _from(self, record: Record, terms: Terms) -> AsyncIterator[list[Chosen]]:
        for ids in in_parts(self.ids or await record.read(self._candidates)):
            found = await record.read(history.comments, terms, ids, time.time())
            self.found |= {item for item in ids if found[item] and self.ids}
            yield [chosen for own in found.values() for comment in own if (chosen := self.chosen(comment))]

    def _candidates(self, db: Connection) -> list[str]:
        timely = select(verdicts.c.item).where(verdicts.c.at >= self.since, verdicts.c.at < self.until)
        named = timely.where(verdicts.c.body.contains(self.version, autoescape=True)) if self.version else timely
        return list(dict.fromkeys(db.scalars(named.order_by(verdicts.c.at))))

    def chosen(self, comment: Comment) -> Chosen | None:
        standing = comment.standing
        if not (judged := standing.judged) or not self._meets(judged.verdict, judged.at):
            return None
        if standing.decision or standing.held:
            self.left["person"] += 1
        elif judged.failed:
            self.left["failed"] += 1
        elif not comment.trace:
            self.left["no text"] += 1
        else:
            trace = comment.trace.model_copy(update={"verdict": _latest(comment)})
            return Chosen(trace, standing.action, [step.cause for step in comment.steps])
        return None

    def _among(self, traces: list[Trace], terms: Terms) -> list[Chosen]:
        latest = {(each.verdict.id, each.verdict.task): each for each in traces if not each.verdict.superseded}
        self.found |= {item for item, _ in latest}
        met = [each for each in latest.values() if self._meets(each.verdict, each.verdict.decided_at.timestamp())]
        return [Chosen(each, history.action_of(each.verdict, terms.positives)) for each in met]

    def _meets(self, verdict: Verdict, at: float) -> bool:
        names = verdict.recipe_version, verdict.task_version, verdict.calibration, *verdict.models.values()
        return self.since <= at < self.until and self.version in (None, *names)


def _latest(comment: Comment) -> Verdict:
    """A rejudgement must name the verdict that it replaces."""
    return next((case.verdict for case in comment.cases if case.current), comment.cases[0].verdict)
