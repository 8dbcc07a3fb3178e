"""Random histories are backed up halfway, and the backup is brought level with all that came after."""

from contextlib import closing

from sqlalchemy import select

from ooc_stream.kafka.state.copies import back_up
from ooc_stream.messages import DeadLetter, Forget, Trace, Verdict
from ooc_stream.messages.decision import Decision
from ooc_stream.messages.event import Event
from ooc_stream.records import decisions, outcomes, settling, tables
from ooc_stream.records.database import Record, in_parts
from ooc_stream.records.outcomes import Sent
from ooc_stream.records.recording import Arrival, Recording
from tests.records.test_histories import DAY, World

IN_TURN = Forget, Verdict, Trace | DeadLetter, Sent, Event, Decision


class Recorded(World):
    """It keeps what the topics would. Once `backup` is set, it calls that while decisions can still be undone."""

    def __init__(self, db, seed):
        super().__init__(db, seed)
        self.topics, self.backup = [], None

    def take_in(self, arrivals):
        for message, _ in arrivals:
            if isinstance(message, Event):
                message.event_id = str(self.now)
        self.topics += arrivals
        super().take_in(arrivals)

    def new_text(self, model):
        """Vote lets no forgotten text reach the record again."""
        place = super().new_text(model)
        model.texts[-1] += "!" * model.seen["forget"]
        if model.texts[-2:-1] == model.texts[-1:]:
            model.texts[-1] += "?"
        return place

    def wait(self, seconds):
        if self.backup:
            self.backup()
        while (outgoing := decisions.start_sending(self.db, self.desk, self.now + min(seconds, 6))).decisions:
            self.topics += [Arrival(each, self.now) for each in outgoing.decisions]
            decisions.finish_sending(self.db, outgoing)
        super().wait(seconds)

    def apply(self, model, outcome):
        self.topics.append(Arrival(Sent.model_validate_json(outcome.model_dump_json()), self.now))
        super().apply(model, outcome)


def test_a_restored_record_has_the_same_queue_and_standings_and_nothing_to_send(tmp_path):
    def state(db):
        latest = {item: outcomes.latest(db, world.desk, item) for item in world.models}
        waiting = db.execute(select(tables.queue.c.item, tables.queue.c.why, tables.queue.c.reports))
        standings = {item: each and (each.sequence, each.action) for item, each in latest.items()}
        return set(waiting), standings, set(db.execute(select(tables.traces.c.item, tables.traces.c.verdict_id)))

    def take_backup():
        db.commit()
        taken.extend([back_up(tmp_path / "record", tmp_path / "backups"), len(world.topics)])
        db.exec_driver_sql("begin immediate")
        world.backup = None
        # These undos leave no trace in any topic.
        for model in list(world.models.values())[::2]:
            act = model.texts and model.ruling and decisions.find(db, model.ruling[0] or "")
            if act and act.delivery == "waiting":
                world.undo(model)

    with closing(Record.in_file(tmp_path / "record")) as record:
        record.migrate()
        with record.writing() as db:
            world, taken = Recorded(db, seed=1), []
            for number, seconds in enumerate([600, 600, 6 * DAY, 600, 2 * DAY, 7 * DAY, 600, 600]):
                world.backup = take_backup if number == 3 else None
                world.round(seconds + 1)
            wanted = state(db)

    backup, read = taken
    with closing(Record.in_file(backup)) as record, record.writing() as db:
        for kind in IN_TURN:
            arrived = sorted((each for each in world.topics[read:] if isinstance(each[0], kind)), key=lambda a: a.at)
            for number, part in enumerate(in_parts(arrived)):
                Recording(world.desk, recovering=True).advance(
                    db, f"{kind} {number}", dict(enumerate(part)), 500, world.now
                )
        decisions.withdraw_as_before(db, world.now)
        while settling.settle_due(db, world.desk, world.now) or settling.any_due(db, world.now):
            pass
        assert decisions.unsent(db)[0] == 0
        assert outcomes.due(db, world.desk, outcomes.TOPIC, 500, world.now) == []
        assert state(db) == wanted
