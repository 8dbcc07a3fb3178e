"""Thousands of random histories go through the record, beside a plain model of what was promised."""

import random
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from ooc_stream.messages import DeadLetter, Forget, Place, Trace, text_hash
from ooc_stream.messages.event import Event
from ooc_stream.messages.outcome import Outcome
from ooc_stream.records import erasing, outcomes, settling, tables
from ooc_stream.records.database import Record
from ooc_stream.records.decisions import Choice, Moderator
from ooc_stream.records.recording import Arrival, Recording
from tests.support.moderation import TASK, desk, trace

DAY = 86400
WORLDS, COMMENTS, ROUNDS = 8, 250, 10
STEPS = {"edit": 5, "retry": 1, "rejudge": 3, "fail": 1, "decide": 2, "slip": 1, "undo": 3, "on_site": 3}
STEPS |= {"appeal": 3, "report": 2, "forget": 1, "rest": 14}


@dataclass
class Model:
    """What has happened to one comment."""

    id: str
    texts: list[str] = field(default_factory=list)
    latest: Trace | None = None
    """Its latest text's verdict, unless that text could not be judged."""
    written_at: float = 0
    rulings: dict[str, list[tuple[str | None, str, str | None]]] = field(default_factory=dict)
    """Each text's decisions that stand: the id of one from the console, the action and the rule."""
    seen: Counter[str] = field(default_factory=Counter)
    shown: Outcome | None = None

    @property
    def ruling(self):
        return (self.rulings.get(self.texts[-1]) or [None])[-1]

    @property
    def was_removed(self):
        """Whether a person removed the last of its texts that a person saw."""
        return next((own[-1][1] == "remove" for text in self.texts[::-1] if (own := self.rulings.get(text))), False)


class World:
    """Its comments take a step each, and then time passes."""

    def __init__(self, db, seed):
        self.db, self.draw, self.now = db, random.Random(seed), 1_800_000_000.0
        self.undecided = ["allow", "remove", None][seed % 3]
        self.desk = desk(record={"undecided": self.undecided})
        self.models = {f"c{n}": Model(f"c{n}") for n in range(COMMENTS)}
        self.arriving, self.bases = [], Counter()

    def round(self, seconds):
        self.now += 1
        for model in self.models.values():
            step = self.draw.choices(list(STEPS), list(STEPS.values()))[0] if model.texts else "edit"
            getattr(self, step)(model)
            model.seen[step] += 1
        self.take_in([Arrival(each, self.now) for each in self.arriving])
        self.arriving = []
        self.wait(6), self.wait(seconds)

    def take_in(self, arrivals):
        Recording(self.desk).add(self.db, arrivals, self.now)

    def wait(self, seconds):
        self.now += seconds
        settling.settle_due(self.db, self.desk, self.now)
        erasing.expire(self.db, self.desk.keeping, self.now)
        while due := outcomes.due(self.db, self.desk, outcomes.TOPIC, 500, self.now):
            outcomes.delivered(self.db, outcomes.TOPIC, [each.sequence for each in due])
            for outcome in due:
                self.apply(self.models[outcome.id], outcome)
        waiting = set(self.db.scalars(select(tables.queue.c.item)))
        for model in self.models.values():
            self.check(model, model.id in waiting)

    def apply(self, model, outcome):
        if before := model.shown:
            told = {"action", "basis", "text_hash", "rule", "appeal"}
            assert outcome.sequence > before.sequence
            assert outcome.model_dump(include=told) != before.model_dump(include=told) or model.seen["forget"]
        model.shown = outcome
        self.bases[outcome.basis] += 1
        if outcome.action == "remove" and model.texts:
            self.check_letter(model, outcome)

    def check(self, model, waits):
        shown = model.shown
        assert waits or shown.action != "review", model
        if not model.texts:
            return
        assert shown.text_hash == text_hash(model.texts[-1]), model
        judged = model.latest.verdict.action if model.latest else "review"
        if model.ruling:
            assert (shown.by, shown.action) == ("person", model.ruling[1]), model
        elif model.was_removed:
            assert (shown.action, shown.basis) in [("review", "edit"), ("remove", "deadline")], model
        elif model.seen["forget"]:  # Whether a removal from before that still holds an edit is left open.
            assert shown.by == "model", model
        elif shown.basis == "deadline":
            chosen = self.undecided or ("remove" if model.latest else "allow")
            assert (judged, shown.action) == ("review", chosen) and self.now >= model.written_at + 7 * DAY
        else:
            assert (shown.by, shown.action) == ("model", judged), model

    def check_letter(self, model, outcome):
        letter, by_person = outcome.statement, bool(model.ruling)
        says = set(letter.says)
        assert letter.automated_decision != by_person == ("removed_by_person" in says), model
        assert ("by_model" in says) == (outcome.basis == "verdict")
        assert not by_person or letter.rule == model.ruling[2]
        assert "reported" not in says or model.seen["report"]
        assert not says & {"appeal_open", "appeal_upheld", "appeal_reversed", "appeal_expired"} or model.seen["appeal"]
        assert f"{datetime.fromtimestamp(model.written_at, UTC):%-d %B %Y}" in letter.text or model.seen["forget"]

    def verdict(self, model, place, **own):
        action, name = self.draw.choice(["allow", "review", "remove"]), f"{self.draw.getrandbits(64):x}"
        model.latest = trace(model.id, action, text=model.texts[-1], at=self.now, verdict_id=name, **own)
        model.latest.place = place
        self.retry(model)

    def new_text(self, model):
        """Out of a few, so that an edit often goes back to an earlier one."""
        model.texts.append(self.draw.choice([text for text in "ABCD" if [text] != model.texts[-1:]]))
        model.written_at, model.latest = self.now, None
        return Place(None, int(self.now * 1000), 0, 0)

    def edit(self, model):
        self.verdict(model, self.new_text(model))

    def fail(self, model):
        place, failed_at = self.new_text(model), datetime.fromtimestamp(self.now, UTC)
        about = {"stage": "act", "cause": "failed", "place": place, "failed_at": failed_at}
        self.arriving.append(DeadLetter(id=model.id, record=model.texts[-1].encode(), **about))

    def retry(self, model):
        self.arriving += [model.latest.verdict, model.latest] if model.latest else []

    def rejudge(self, model):
        if model.latest:
            self.verdict(model, model.latest.place, replaces=model.latest.verdict.verdict_id)

    def rule(self, model, name):
        made = name, self.draw.choice(["allow", "remove"]), self.draw.choice([None, "threat", "spam"])
        model.rulings.setdefault(model.texts[-1], []).append(made)
        return made

    def decide(self, model):
        [comment] = self.desk.comments(self.db, model.id, self.now)
        name, action, rule = self.rule(model, f"{self.draw.getrandbits(64):x}")
        choice = Choice(name, model.id, TASK, comment.verdict_id, comment.decided, action, None, rule)
        self.desk.decide(self.db, Moderator(name, name), choice, self.now)

    def slip(self, model):
        self.decide(model)
        self.undo(model)

    def undo(self, model):
        if model.ruling and (name := model.ruling[0]):
            self.desk.undo(self.db, Moderator(name, name), name, self.now)
            model.rulings[model.texts[-1]].pop()

    def on_site(self, model):
        _, action, rule = self.rule(model, None)
        self.arriving.append(Event(id=model.id, kind="decision", action=action, rule=rule))

    def appeal(self, model):
        self.arriving.append(Event(id=model.id, kind="appeal"))

    def report(self, model):
        self.arriving.append(Event(id=model.id, kind="report"))

    def forget(self, model):
        model.texts = []
        self.arriving.append(Forget(id=model.id, forget=True))

    def rest(self, model):
        pass


@pytest.mark.parametrize("seed", range(WORLDS))
def test_no_person_is_overruled_no_letter_is_untrue_and_nothing_waits_for_ever(seed, tmp_path):
    with closing(Record.in_file(tmp_path / "record")) as record:
        record.migrate()
        with record.writing() as db:
            world = World(db, seed)
            for _ in range(ROUNDS):
                world.round(world.draw.choice([600, 600, DAY, 4 * DAY, 8 * DAY, 35 * DAY]) + 1)
            world.wait(15 * DAY)
            assert not db.execute(tables.queue.select()).all()
            assert {model.shown.action for model in world.models.values()} == {"allow", "remove"}
            assert set(world.bases) == {"verdict", "decision", "edit", "failure", "deadline", "forgotten"}
            world.wait(200 * DAY)
            assert not db.execute(tables.traces.select()).all()
