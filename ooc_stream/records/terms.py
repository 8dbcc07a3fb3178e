"""What the configuration says about how the record treats a comment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import NamedTuple, Self

from ooc_stream.policy.task import Task
from ooc_stream.settings import Settings
from ooc_stream.standing.deadlines import Deadlines
from ooc_stream.standing.letters import Letters


class Keeping(NamedTuple):
    """For how many seconds each thing is kept."""

    texts: float
    removed_texts: float
    """From the removal, for an appeal."""
    labels: float
    verdicts: float
    requests_to_forget: float

    @classmethod
    def of(cls, settings: Settings) -> Self:
        kafka, record = settings.kafka, settings.record
        # A shadow has no moderators, and once its workers are stopped nothing would be there to delete its texts.
        texts = kafka.trace_retention.total_seconds() if kafka.traces and not kafka.shadow_of else 0
        verdicts = max(record.retention.total_seconds(), texts) if record.retention else inf
        return cls(
            texts=texts,
            removed_texts=min(record.appeal_window.total_seconds(), verdicts) if texts else 0,
            labels=kafka.retention.total_seconds(),
            verdicts=verdicts,
            # By then no topic has anything from before the request.
            requests_to_forget=max(kafka.retention, kafka.ledger_horizon).total_seconds(),
        )


@dataclass(frozen=True)
class Terms:
    positives: Mapping[str, str]
    """Each task's positive label, with the main task first."""
    keeping: Keeping
    deadlines: Deadlines
    letters: Letters
    appeal_window: float
    shadow: bool
    """A shadow's verdicts wait for nobody, and no site is told of them."""

    @classmethod
    def of(cls, settings: Settings, tasks: Iterable[Task]) -> "Terms":
        return Terms(
            {task.name: task.positive for task in tasks},
            Keeping.of(settings),
            Deadlines.of(settings),
            Letters(settings.letters),
            settings.record.appeal_window.total_seconds(),
            bool(settings.kafka.shadow_of),
        )

    @property
    def main_task(self) -> str:
        return next(iter(self.positives))
