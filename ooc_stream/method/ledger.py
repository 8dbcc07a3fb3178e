"""What vote remembers about one id, which turns at-least-once delivery into one verdict.

Whatever order an id's texts finish in, and however often each arrives:
- the last verdict that is not superseded is that of the latest text;
- a repeat of the latest text gets no verdict, and an overtaken text gets at most one, marked superseded.
"""

from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from ooc_stream.messages import Place, Verdict
from ooc_stream.messages.place import Sighting

_MAX_EARLIER = 64
"""An id with more distinct texts than this may see an overtaken one's superseded verdict twice."""


class Latest(NamedTuple):
    place: Place
    text: str
    verdict_id: str
    earlier: tuple[str, ...] = ()
    """The id's other texts that have had a verdict. A text is named by the start of its hash."""


class Entry(BaseModel):
    format: Literal[1]
    tasks: dict[str, Latest] = Field(default_factory=dict)
    seen_ms: dict[str, int] = Field(default_factory=dict)
    """When intake read each task's latest text. Version 0.1.0 did not note it."""
    traces: int = 0
    dead_letters: int = 0
    """How many of each were written. They are keyed by number and id, so that forgetting can name them all."""
    forgotten: bool = False
    forgotten_ms: int | None = None
    """When that was asked. Earlier releases did not note it."""
    forgotten_texts: list[str] = Field(default_factory=list)
    """Those that the id had by then, so that publishing them again does not bring them back."""

    def forget(self, asked_ms: int) -> None:
        known = (text for latest in self.tasks.values() for text in (*latest.earlier, latest.text))
        self.forgotten, self.forgotten_ms, self.forgotten_texts = True, asked_ms, list(known)
        self.traces = self.dead_letters = 0

    def is_forgotten(self, place: Place, text_hash: str = "", seen_at: float | None = None) -> bool:
        """Whether a request to forget covers this text. Another one that was published after it is a new comment."""
        published = min(place.time_ms, seen_at * 1000) if seen_at else place.time_ms
        return self.forgotten and (
            published <= (self.forgotten_ms or published) or text_hash[:16] in self.forgotten_texts
        )

    def admit(self, verdict: Verdict, place: Place, seen_at: float | None = None) -> bool:
        """Notes a verdict, marks it if it was overtaken, and says whether it is to be published."""
        text, latest = verdict.text_hash[:16], self.tasks.get(verdict.task)
        sighting = Sighting(place, place.time_ms if seen_at is None else int(seen_at * 1000))
        if latest is None:
            self.seen_ms[verdict.task] = sighting.seen_ms
            self.tasks[verdict.task] = Latest(place, text, verdict.verdict_id)
            return True
        if verdict.replaces:
            publish = verdict.replaces == latest.verdict_id
            latest = latest._replace(verdict_id=verdict.verdict_id) if publish else latest
        elif not sighting.follows(Sighting(latest.place, self.seen_ms.get(verdict.task, latest.place.time_ms))):
            publish = verdict.superseded = text != latest.text and text not in latest.earlier
            latest = latest._replace(earlier=_with(latest.earlier, text)) if publish else latest
        elif publish := text != latest.text:
            latest = Latest(place, text, verdict.verdict_id, _with(latest.earlier, latest.text))
        else:
            latest = latest._replace(place=place)
        if latest.place != self.tasks[verdict.task].place:
            self.seen_ms[verdict.task] = sighting.seen_ms
        self.tasks[verdict.task] = latest
        return publish


def _with(texts: tuple[str, ...], text: str) -> tuple[str, ...]:
    return texts if text in texts else (*texts, text)[-_MAX_EARLIER:]
