"""Items through real Kafka while workers, the broker, Redis and the test server fail at random.

    python -m benchmarks.chaos [--items 20000] [--faults 30] [--seed 1]

It counts lost and doubled verdicts, and the calls that were paid for twice: those that the test server answered, less
those that the verdicts account for. The workers' memory of replies is off, so that it hides no repeat.

The auditor, the recorder, the console and `serve` run too, and with each fault one of them is killed. A few items of
each share come over HTTP. At the end the audit and the record must count every item once.

Before each fault a moderator decides on some comments and undoes a decision, and the site sends decisions, appeals and
reports. Two sites do nothing but apply outcomes, one from the topic and one as `examples/enforcer.py` behind the
webhook. Both must end with the record's standing for every comment.
"""

import argparse
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from examples import enforcer
from ooc_stream.kafka.worker.link import COMMIT_SECONDS
from ooc_stream.records import decisions, history
from ooc_stream.records.database import Record
from ooc_stream.records.tables import deliveries, unsettled
from ooc_stream.settings.kafka import KafkaSettings
from tests.support.broker import Broker
from tests.support.deployment import STAGES, Deployment, ask, comments, fetch
from tests.support.model_server import Fault, ServerProcess
from tests.support.moderation import Visitor, desk
from tests.support.processes import ROOT, Processes, eventually, free_port
from tests.support.redis_server import RedisServer

FAULTS = ("kill", "stop", "scale", "kill", "suspend", "outage", "redis", "publish_again", "broker", "kill")
FAULTS += ("webhook",)
SERVICES = ("auditor", "recorder", "serve", "console")
CONCURRENCY = 32
OVER_HTTP = 3
SECRET = "the secret of the chaos run"


class Chaos:
    def __init__(self, deployment, server, broker, redis, seed):
        self.deployment, self.server, self.broker, self.redis = deployment, server, broker, redis
        self.draws = random.Random(seed)
        self.workers = {stage: [deployment.start(stage, wait=False)] for stage in STAGES}
        self.services = {name: self._start(name) for name in SERVICES}
        self.site = self._start_site()
        self.published, self.faults, self.allowed, self.exits = [], [], {}, []
        for stage, [worker] in self.workers.items():
            worker.wait_for("assigned", stage=stage)

    def _start(self, name):
        return self.deployment.server(name) if name in ("serve", "console") else self.deployment.start(name, wait=False)

    def _start_site(self):
        port = urlsplit(self.deployment.settings["record"]["webhook_urls"][0]).port
        command = sys.executable, "-m", "examples.enforcer", self.deployment.processes.folder / "site", str(port)
        return self.deployment.processes.spawn(*command, env={"OOC_RECORD__WEBHOOK_SECRET": SECRET}, cwd=ROOT)

    def moderate(self):
        """The decisions are still in their seconds for an undo when the fault strikes."""
        ids = [item["id"] for item in self.draws.sample(self.published, 9)]
        kinds = [{"kind": "decision", "action": "remove"}, {"kind": "appeal"}, {"kind": "report"}] * 2
        self.deployment.publish([{"id": item} | kind for item, kind in zip(ids, kinds, strict=False)], "events")
        moderator = Visitor(self.services["console"].wait_for("started")["url"])
        for item in [*ids[6:], *(each["id"] for each in self.draws.sample(self.published[:20], 3))]:
            if (page := moderator.get(f"/item?id={item}")).form("/decide"):
                page = moderator.decide(page, self.draws.choice(["allow", "remove"]))
        if undo := page.form("/undo"):
            moderator.post(*undo)

    def enforced(self):
        """For how many comments each site has something else than the record's standing, once all has been sent."""
        [path] = (self.deployment.processes.folder / "store").glob("record-*.sqlite")
        if not self.site.running:
            self.site = self._start_site()

        def all_sent():
            self.supervise()
            with record.reading() as db:
                waiting = (db.execute(table.select().limit(1)).first() for table in (unsettled, deliveries))
                return not (any(waiting) or decisions.unsent(db)[0])

        with closing(Record.in_file(path)) as record:
            eventually(all_sent, 600)
            with record.reading() as db:
                found = history.comments(db, desk(), [item["id"] for item in self.published], time.time())
        standing = {(item, own[0].standing.action, own[0].standing.text_hash) for item, own in found.items() if own}
        told, sites = self.deployment.read("outcomes"), {"topic": ":memory:", "webhook": path.parent.parent / "site"}
        # A decision that reaches the record after a later verdict is a change too, and has that verdict as its cause.
        changes = {(each["id"], each["cause_id"], each["action"], each["basis"]) for each in told}
        counts = {"outcomes_doubled": len(told) - len(changes)}
        for name, file in sites.items():
            with closing(enforcer.open_site(file)) as site:
                for outcome in told if name == "topic" else ():
                    enforcer.apply(site, outcome)
                shown = set(site.execute("select id, action, text_hash from comments"))
            counts[f"wrong_by_{name}"] = len(self.published) - len(standing & shown)
        return counts | {"outcomes": len(told), "by_a_person": sum(each["by"] == "person" for each in told)}

    def publish(self, items):
        items = [item | {"label": "non-toxic"} for item in items]
        for item in items[:OVER_HTTP]:
            ask(self.services["serve"], item)
        self.deployment.publish(items[OVER_HTTP:], partition=None)
        self.published += items
        self.when = self.draws.uniform(0.2, 4)
        """How many calls an item are made before the next fault."""

    def strike(self, fault):
        stage, name = self.draws.choice(STAGES), SERVICES[len(self.faults) % len(SERVICES)]
        self.moderate()
        self.services[name].kill()
        self.services[name] = self._start(name)
        getattr(self, fault if fault not in ("broker", "redis") else f"restart_{fault}")(stage)
        self.faults.append((fault, stage))
        self.supervise()

    def supervise(self):
        """As a container runtime would."""
        for stage, workers in self.workers.items():
            self.exits += [worker.stderr.splitlines()[-1] for worker in workers if not worker.running]
            workers[:] = [worker for worker in workers if worker.running] or [self.deployment.start(stage)]
        for name, service in self.services.items():
            if not service.running:
                self.exits.append(service.stderr.splitlines()[-1])
                self.services[name] = self._start(name)

    def counted(self):
        """The items in the audit and in the record, once both have read all there is."""
        self.supervise()
        now, console = time.time(), Visitor(self.services["console"].wait_for("started")["url"])

        def has_read(name):
            metrics = fetch(self.services[name], "/metrics")
            found = re.search(r"^ooc_\w+_read_to_timestamp_seconds\S* (\S+)", metrics, re.MULTILINE)
            return found and float(found[1]) > now

        eventually(lambda: has_read("auditor") and has_read("recorder"))
        enforced = self.enforced()
        recorded = re.search(r"Comments judged([\d,]+)", console.get("/").text)[1]
        assert self.services["auditor"].stop() == 0  # It gives its last report as it stops.
        return enforced | {
            "audited": self.deployment.read("audit")[-1]["overall"]["rows"],
            "recorded": int(recorded.replace(",", "")),
        }

    def kill(self, stage):
        """Notes what it may cost: the worker's open calls, and those of one commit interval at its present pace."""
        worker = self.workers[stage].pop(0)
        before, started = _calls_made(worker), time.monotonic()
        time.sleep(0.5)
        pace = (_calls_made(worker) - before) / (time.monotonic() - started)
        in_flight = min(CONCURRENCY, self.server.stats()["in_flight"]) if stage != "vote" else 0
        self.allowed[len(self.faults)] = round(in_flight + pace * COMMIT_SECONDS)
        worker.kill()

    def stop(self, stage):
        assert self.workers[stage].pop(0).stop() == 0

    def scale(self, stage):
        self.workers[stage].append(self.deployment.start(stage))
        if len(self.workers[stage]) > 2:
            self.stop(stage)

    def suspend(self, stage):
        (sleeper := self.workers[stage][0]).suspend()
        self.workers[stage].append(self.deployment.start(stage))
        time.sleep(1)
        sleeper.resume()

    def outage(self, _):
        self.server.configure(fault=self.draws.choice([Fault(503), Fault.rate_limit(), Fault.no_credit()]))
        time.sleep(2)
        self.server.configure(fault=None)

    def restart_redis(self, _):
        self.redis.stop()
        time.sleep(1)
        self.redis.start()

    def restart_broker(self, _):
        self.broker.kill()
        time.sleep(3)  # The decisions come due meanwhile.
        self.broker.start()

    def webhook(self, _):
        """It stays down until this fault comes again, or to the end."""
        if self.site.running:
            self.site.kill()
        else:
            self.site = self._start_site()

    def publish_again(self, _):
        """These are paid for again, since the memory of replies is off, but must get no second verdict."""
        self.deployment.publish(self.draws.sample(self.published, 10), partition=None)


def _calls_made(worker):
    return sum(map(float, re.findall(r'ooc_calls_total\{outcome="ok".* (\S+)', fetch(worker, "/metrics"))))


def run(folder, broker, kafka, items, faults, seed):
    """`faults` names the faults in order. A share of the items is published before each, so each meets traffic."""
    with Processes(folder) as processes, RedisServer(folder) as redis:
        server = ServerProcess(processes, latency=0.03, latency_sigma=1.0)
        settings = {"budget": {"redis_url": redis.url}, "worker": {"cache_megabytes": 0}, "audit": {"window": items}}
        settings["record"] = {"webhook_urls": [f"http://127.0.0.1:{free_port()}/outcomes"], "webhook_secret": SECRET}
        settings["console"] = {"undo_time": "2s"}
        with Deployment(processes, kafka, server.url, model={"concurrency": CONCURRENCY}, **settings) as deployment:
            chaos, share = Chaos(deployment, server, broker, redis, seed), -(-items // len(faults))
            totals = [0]

            def answered():
                stats = server.stats()
                return stats["total"] - stats["faults"] - stats["calls"].get("other", 0)

            for number, fault in enumerate(faults):
                chaos.publish(comments(min(share, items - number * share), start=number * share))
                eventually(lambda: answered() > totals[-1] + share * chaos.when)
                chaos.strike(fault)
                # Each share ends before the next starts, so that repeated calls can be laid at one fault's door.
                with suppress(AssertionError):
                    eventually(lambda: chaos.supervise() or len(deployment.records("verdicts")) >= len(chaos.published))
                    deployment.drained()
                totals.append(answered())
            verdicts = deployment.read("verdicts")
            seen, needed = Counter(each["id"] for each in verdicts), Counter()
            for verdict in verdicts:
                needed[int(verdict["id"][1:]) // share] += verdict["usage"]["calls"]
            by_fault = {}
            for number, (fault, stage) in enumerate(chaos.faults):
                row = {"stage": stage, "calls": needed[number]}
                row["repeated"] = totals[number + 1] - totals[number] - needed[number]
                by_fault.setdefault(fault, []).append(
                    row | ({"allowed": chaos.allowed[number]} if fault == "kill" else {})
                )
            return {
                "items": items,
                "lost": sum(item["id"] not in seen for item in chaos.published),
                "doubled": len(verdicts) - len(seen),
                "needs_review": sum(each["status"] != "decided" for each in verdicts),
                "dead_letters": len(deployment.read("dead-letters")),
                **chaos.counted(),
                "workers_that_exited": chaos.exits,
                "faults": by_fault,
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--items", type=int, default=20_000)
    parser.add_argument("--faults", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    faults = [FAULTS[number % len(FAULTS)] for number in range(args.faults)]
    random.Random(args.seed).shuffle(faults)
    with tempfile.TemporaryDirectory() as folder, Broker() as broker:
        kafka = KafkaSettings(bootstrap_servers=broker.address, session_timeout="5s")
        with Processes(folder) as processes:
            assert processes.run("topics", "create", "--bootstrap-servers", broker.address).returncode == 0
        found = run(Path(folder), broker, kafka, args.items, faults, args.seed)
    for fault, rows in found.pop("faults").items():
        calls, repeated = (sum(row[name] for row in rows) for name in ("calls", "repeated"))
        each = (
            f"{row['stage']} {row['repeated']}" + (f" of {row['allowed']}" if fault == "kill" else "") for row in rows
        )
        # The server cannot tell a probe that an outage failed from another failed call, so that count would be off.
        said = "" if fault == "outage" else f": {repeated:,} of {calls:,} calls repeated ({', '.join(each)})"
        print(f"{len(rows)} x {fault}{said}")
    print(json.dumps(found))


if __name__ == "__main__":
    main()
