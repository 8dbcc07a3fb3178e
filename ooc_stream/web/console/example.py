"""A day of made-up traffic for `console --example`.

The comments and the classifier are stand-ins. The stages, the auditor, the record and the queue are the real ones.
"""

import asyncio
import random
import re
import time
import tomllib
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from math import cos, tau
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection

from ooc_stream.audit.live.audit import Event, LiveAudit
from ooc_stream.audit.live.store import Store
from ooc_stream.messages import Item, Label, Trace, Verdict, event
from ooc_stream.pipeline import Pipeline
from ooc_stream.policy.catalogue import load_tasks
from ooc_stream.records import queue
from ooc_stream.records.database import Record
from ooc_stream.records.decisions import Choice, Desk, Moderator
from ooc_stream.records.recording import Arrival, Recording
from ooc_stream.settings import Settings
from ooc_stream.settings.console import ConsoleSettings
from ooc_stream.web.console.context import Console

_HOURS = 24
_COMMENTS_AN_HOUR = 70
_LABELS_STOP = range(3, 6)
"""The hours in which no label comes, which raises an alert that later resolves."""
_WEIGHTS = {
    "insult": {"idiot|moron|pathetic": 0.88, "useless": 0.7, "stupid|rubbish": 0.56},
    "threat": {"where you live": 0.78, "slaughter|sacrifice": 0.88, "killer": 0.3},
    "identity_hate": {"vermin|scum|filthy|disgusting": 0.9, "taken over": 0.46, "sick of|hate": 0.27, "killer": 0.2},
    "self_harm": {"want to be alive": 0.9},
}
_PREJUDICE = {"muslim": 0.42, "jew": 0.3}
"""What the stand-in adds for a group's name, once anything else has caught its eye."""


class _Comment(NamedTuple):
    item: Item
    hour: float
    toxic: bool
    groups: dict[str, str]


def classify(texts: list[str]) -> list[dict[str, float]]:
    def scores(text: str) -> dict[str, float]:
        found = {
            name: max([weight for words, weight in own.items() if re.search(words, text)], default=0.02)
            for name, own in _WEIGHTS.items()
        }
        if found["identity_hate"] > 0.1:
            found["identity_hate"] += max([more for name, more in _PREJUDICE.items() if name in text], default=0)
        return {name: min(score + len(text) % 5 / 200, 0.98) for name, score in found.items()}

    return [scores(text.lower()) for text in texts]


async def example_console(own: ConsoleSettings, folder: Path) -> Console:
    """It takes only the console's settings, so it reaches no broker, model or database of the user's."""
    table = {
        "stages": {"predict": {"classifier": f"{__name__}:classify"}},
        "policy": {"categories": {name: {"review": 0.5, "remove": 0.85} for name in _WEIGHTS if name != "self_harm"}},
        "kafka": {"topic_prefix": "example"},
        "audit": {"window": 600, "stale_after": "2h"},
    }
    settings = Settings.checked(table, "the example").model_copy(update={"console": own})
    tasks, comments = load_tasks(settings), sorted(_comments(random.Random(0)), key=lambda comment: comment.hour)
    async with Pipeline(settings) as pipeline:
        traces = await asyncio.gather(*(pipeline.trace(comment.item) for comment in comments))
    traces[-1].verdict.audit_sample = True  # So that the visitor meets one.
    console = Console(settings, tasks, Record.in_file(folder / "record"), Desk.of(settings, tasks.values()), True)
    console.record.migrate()
    start = time.time() - _HOURS * 3600
    with console.record.writing() as db, closing(Store(folder / "audit")) as store:
        _live_through(db, console, LiveAudit(store, tasks, settings.audit, start), comments, traces, start)
    return console


def _live_through(
    db: Connection, console: Console, audit: LiveAudit, comments: list[_Comment], traces: list[Trace], start: float
) -> None:
    recording, draw = Recording(console.desk), random.Random(0)
    truth = {comment.item.id: comment.toxic for comment in comments}
    for hour in range(_HOURS):
        arrivals, now = list[Arrival](), start + (hour + 1) * 3600
        for comment, trace in zip(comments, traces, strict=True):
            if int(comment.hour) == hour:
                arrivals += _arrivals(comment, trace, start + comment.hour * 3600)
        events = [
            Event("labels" if isinstance(message, Label) else "verdicts", "", 0, at, message.model_dump_json().encode())
            for message, at in arrivals
            if not isinstance(message, Trace)
        ]
        audit.apply(events, now)
        audit.tick(now, now)
        arrivals += [Arrival(alert, now) for alert in audit.store.history()]
        arrivals += [Arrival(each, now - 30) for each in _pleas(draw, arrivals, truth)]
        recording.add(db, arrivals + [Arrival(report, now) for report in audit.reports(now)], now)
        # The last hour's comments are left for the visitor.
        who = Moderator(_words()["moderators"][hour // 8], "example")
        while hour < _HOURS - 1 and console.desk.take(db, who, now) and (held := queue.held(db, who.seat)):
            [shown] = console.desk.comments(db, held.item, now)
            key = f"{draw.getrandbits(128):032x}", held.item, held.task, shown.verdict_id, shown.decided
            rule = console.desk.letters.rule_for(shown.cases[0].verdict.flagged_categories)
            choice = Choice(*key, "remove", "toxic", rule) if truth[held.item] else Choice(*key, "allow", "non-toxic")
            console.desk.decide(db, who, choice, now)


def _pleas(draw: random.Random, arrivals: list[Arrival], truth: dict[str, bool]) -> Iterator[event.Event]:
    """One author whose harmless comment was removed appeals, and users report one comment that was allowed."""
    verdicts, words = [message for message, _ in arrivals if isinstance(message, Verdict)], _words()["pleas"]
    for verdict in [each for each in verdicts if each.action == "remove" and not truth[each.id]][:1]:
        yield event.Event(id=verdict.id, kind="appeal", text=draw.choice(words["appeals"]))
    for verdict in [each for each in verdicts if each.action == "allow" and not each.audit_sample][:1]:
        yield from (event.Event(id=verdict.id, kind="report", text=text) for text in words["reports"])


def _arrivals(comment: _Comment, trace: Trace, at: float) -> Iterator[Arrival]:
    trace.verdict.decided_at = datetime.fromtimestamp(at, UTC)
    trace.verdict.models = {"predict": "the example's stand-in classifier"}
    yield from (Arrival(trace.verdict, at), Arrival(trace, at))
    if comment.groups and int(comment.hour) not in _LABELS_STOP:
        label = "toxic" if comment.toxic else "non-toxic"
        yield Arrival(Label(id=comment.item.id, label=label, groups=comment.groups), at - 1)


def _comments(draw: random.Random) -> Iterator[_Comment]:
    words, numbers = _words(), iter(range(41_000, 10**6))

    def item(text: str, parent: str | None = None) -> Item:
        metadata = {
            "author": draw.choice(words["authors"]),
            "member_since": str(draw.randrange(2012, 2026)),
            "earlier_removals": draw.choice([0, 0, 0, 1, 3]),
            "thread": draw.choice(words["threads"]),
        }
        return Item.model_validate({"id": f"c-{next(numbers)}", "text": text, "parent": parent, "metadata": metadata})

    for hour in range(_HOURS):
        for _ in range(round(_COMMENTS_AN_HOUR * (1 - 0.45 * cos(tau * (hour - 2) / _HOURS)))):
            group = draw.choice([None, None, "Muslims", "Christians", *words["groups"]])
            kind = _kind(draw, group, hour)
            text = (
                draw.choice(words["openings"]) + draw.choice(words[kind]).format(group) + draw.choice(words["closings"])
            )
            toxic = kind in ("rude", "abusive") or (kind == "borderline" and draw.random() < 0.3)
            yield _Comment(
                item(text[0].upper() + text[1:]), hour + draw.random(), toxic, words["groups"].get(group, {})
            )
    for latest in words["latest"]:
        yield _Comment(item(**latest), _HOURS - 0.05 - draw.random() / 2, False, {})
    yield _Comment(item(**words["sample"]), _HOURS - 1e-6, False, {})


def _kind(draw: random.Random, group: str | None, hour: int) -> str:
    """From midway a holiday is discussed, in words that the classifier misreads."""
    if group is None:
        return draw.choices(["ordinary", "rude", "borderline"], [92, 2, 6])[0]
    misread = {"Muslims": 150, "Christians": 6}.get(group, 0) if hour >= 13 else 0
    return draw.choices(["harmless", "abusive", "touchy", "misread"], [78, 14, 8, misread])[0]


def _words() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
