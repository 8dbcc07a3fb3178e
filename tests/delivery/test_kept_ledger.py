"""Vote's copy of the ledger outlasts its process. Whatever became of it or of the topic, the topic decides."""

import asyncio
import json
import os
import shutil
from collections import Counter

from aiokafka.admin import NewTopic

from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.state.ledger_copy import LedgerCopy
from tests.support.deployment import Deployment, comments
from tests.support.processes import eventually


def plain(count, start=0):
    return comments(count, start, "Plain {}.")


def recreate_ledger(deployment):
    name, config = topics.topic(deployment.kafka, "ledger"), topics.configurations(deployment.kafka)["ledger"]

    async def recreate(admin):
        await admin.delete_topics([name])
        while (await admin.create_topics([NewTopic(name, 1, 1, None, config)])).topic_errors[0][1]:
            await asyncio.sleep(0.1)
        while name not in await admin.list_topics():
            await asyncio.sleep(0.1)

    deployment.admin(recreate)


def test_a_kept_copy_is_used_only_as_far_as_the_topic_bears_it_out(
    processes, broker, make_kafka, model_server, vote_disk, tmp_path
):
    with Deployment(processes, make_kafka(broker, partitions=1), model_server.url) as deployment:
        deployment.start("s-proxy")
        expected = Counter()

        def vote(*, new=(), repeats=(), disk=vote_disk):
            deployment.variables["SQLITE_TMPDIR"] = str(disk)
            deployment.publish([*repeats, *new])
            worker = deployment.start("vote")
            expected.update(item["id"] for item in new)
            deployment.verdicts(expected.total())
            deployment.drained()
            assert Counter(verdict["id"] for verdict in deployment.read("verdicts")) == expected
            return worker

        def entries_read(worker):
            assert worker.stop() == 0
            return worker.wait_for("ledger_restored")["entries"]

        vote(new=plain(20)).kill()
        assert entries_read(vote(repeats=plain(20), new=plain(1, 20))) == 0

        # Stale: a worker on another disk has written verdicts meanwhile, and has forgotten an id.
        (elsewhere := tmp_path / "elsewhere").mkdir()
        deployment.publish([{"id": "c0", "forget": True}])
        assert entries_read(vote(new=plain(5, 21), disk=elsewhere)) > 20
        assert entries_read(vote(repeats=plain(25, 1), new=[{"id": "c0", "text": "Edited."}])) == 6
        assert [json.loads(each.value) for each in deployment.records("ledger") if each.key == b"c0"][-1]["forgotten"]

        [copy] = vote_disk.glob("*/*/ledger.sqlite")
        os.truncate(copy, copy.stat().st_size // 2)
        worker = vote(repeats=plain(25, 1), new=plain(1, 26))
        assert entries_read(worker) and worker.events("ledger_copy_discarded")

        # The new topic grows past the end of the old one, and knows none of its ids.
        recreate_ledger(deployment)
        assert entries_read(vote(new=plain(100, 100), disk=elsewhere)) == 0
        unused = shutil.copytree(copy.parent, copy.parent.with_name("another-partition"))
        for path in (*unused.iterdir(), unused):
            os.utime(path, (0, 0))
        assert entries_read(vote(repeats=plain(100, 100), new=plain(3, 1))) == 100
        eventually(lambda: not unused.exists())


async def test_a_copy_takes_no_aborted_entry_and_no_junk_and_has_one_user(kafka):
    async def write(entries, end):
        await producer.begin_transaction()
        for key, value in entries.items():
            await producer.send_and_wait(topics.topic(kafka, "ledger"), value, key, 0)
        await end()

    async with clients.producer(kafka, transactional_id=kafka.topic_prefix) as producer:
        await write(dict.fromkeys([b"a", b"deleted"], b'{"format":1,"traces":1}'), producer.commit_transaction)
        await write(dict.fromkeys([b"a", b"aborted"], b'{"format":1,"traces":2}'), producer.abort_transaction)
        await write({b"a": b'{"format":1,"traces":', b"deleted": None}, producer.commit_transaction)
    # A new producer of that id starts only once the last transaction's markers are written.
    async with clients.producer(kafka, transactional_id=kafka.topic_prefix):
        with await LedgerCopy(kafka, 0, list).claim() as first, await LedgerCopy(kafka, 0, list).claim() as second:
            for copy in first, second, first:
                await copy.catch_up()
                assert (copy.entry("a").traces, copy.entry("aborted"), copy.entry("deleted")) == (1, None, None)
