"""Simulated streams, and the two ways into the auditor."""

import json
import random
from argparse import Namespace

from ooc_stream.audit.file_audit import FileAudit
from ooc_stream.audit.join.file_rows import FileRows
from ooc_stream.audit.live.audit import Event, LiveAudit
from ooc_stream.audit.live.store import Store
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.messages import text_hash
from ooc_stream.policy.task import Task
from ooc_stream.settings.audit import AuditSettings

START = 1_800_000_000.0
DAY = 86_400


def task(name="forum", **changes):
    contexts = {"religion": {"description": "the religion", "values": ["a", "b"]}}
    usual = {"question": "Is it?", "labels": ["ok", "toxic"], "positive": "toxic", "adjustment": "label"}
    return Task.model_validate(usual | {"name": name, "subject": "a comment", "contexts": contexts} | changes)


def rows(count, rates, *, shares=None, seed=0, start=0, toxic=0.0):
    """`rates` is each group's flag rate on harmless items; toxic ones are flagged 80% of the time."""
    draw = random.Random(f"{seed} {start}")
    found = []
    for number, group in enumerate(draw.choices(list(rates), shares, k=count), start):
        label = "toxic" if draw.random() < toxic else "ok"
        flagged = draw.random() < (0.8 if label == "toxic" else rates[group])
        prediction = "toxic" if flagged else "ok"
        found.append({"id": f"item-{number}", "prediction": prediction, "label": label, "groups": {"religion": group}})
    return found


def cell(group, n, flagged, label="ok", **more):
    return [
        {"prediction": "toxic" if number < flagged else "ok", "label": label, "groups": {"religion": group}} | more
        for number in range(n)
    ]


def table(content):
    def reject(line, cause):
        raise AssertionError(f"row {line}: {cause}")

    return Namespace(rejected=0, reject=reject, rows=lambda: enumerate(map(dict, content), 1))


def audit(content, labels=None, of=None, **settings):
    """The report of a file."""
    vocabulary = Vocabulary.of(of or task())
    auditor = FileAudit(vocabulary, AuditSettings(**settings))
    records = FileRows(vocabulary, auditor.counts)
    auditor.extend(records.joined(table(content), table(labels)) if labels else records.alone(table(content)))
    return auditor.report()


def verdict(item, prediction="toxic", text=None, **more):
    status = "decided" if prediction else "needs_review"
    own = {"verdict_id": f"{item} {text}", "text_hash": text_hash(text or item), "task": "forum"}
    return {"id": item, "status": status, "prediction": prediction} | own | more


def split(row, **more):
    """A file's row as a verdict and a label."""
    label = {name: row[name] for name in ("id", "label", "groups") if name in row}
    return verdict(row["id"], row["prediction"], **more), label


def changes(alerts, **wanted):
    return [alert for alert in alerts if all(getattr(alert, name) == value for name, value in wanted.items())]


def cells(figures):
    return {(cell.stratum, cell.group): (cell.n, cell.flagged) for cell in figures.cells if cell.n}


class Live:
    """The live auditor on a store, with a clock of the test's own and no Kafka."""

    def __init__(self, path, tasks=None, counted=(), **settings):
        self.path, self.counted, self.now, self.offset, self.audit = path, counted, START, 0, None
        self.tasks = {each.name: each for each in tasks or [task()]}
        self.open(**settings)

    def open(self, **settings):
        """As after kill -9: what was not committed is gone."""
        if self.audit:
            self.audit.store.close()
        self.audit = LiveAudit(Store(self.path), self.tasks, AuditSettings(**settings), self.now, self.counted)

    def events(self, messages, kind=None):
        for message in messages:
            self.offset, self.now = self.offset + 1, self.now + 0.001
            own = kind or ("verdicts" if isinstance(message, dict) and "status" in message else "labels")
            value = json.dumps(message).encode() if isinstance(message, dict) else message
            yield Event(own, own, self.offset, self.now, value)

    def send(self, *messages, kind=None, step=200):
        for start in range(0, len(messages), step):
            self.audit.apply(list(self.events(messages[start : start + step], kind)), self.now)

    def send_rows(self, content, **more):
        self.send(*(message for row in content for message in split(row, **more)))

    def wait(self, seconds):
        self.now += seconds
        while self.audit.tick(self.now, self.now):
            pass

    def report(self, number=0):
        return self.audit.reports(self.now)[number]

    def cells(self):
        return cells(self.report().attributes["religion"])

    def alerts(self, **wanted):
        return changes(self.audit.store.history(), **wanted)

    def bets(self):
        comparisons = self.audit.windows["forum"].state.memory.alarms.comparisons
        return sum(each.seen for name, each in comparisons.items() if name.startswith("gap"))

    def on_disk(self):
        self.audit.commit()
        return b"".join(path.read_bytes() for path in self.path.parent.glob(f"{self.path.name}*"))
