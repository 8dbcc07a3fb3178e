"""How a record is read and ordered, and that every call of the Python API ends."""

import asyncio
import base64
import gzip
import json
import threading
import zlib

import pytest
import structlog

from ooc_stream import Item, Pipeline
from ooc_stream.clients.model import Prediction
from ooc_stream.errors import BadInput, ItemFailed, Stuck
from ooc_stream.messages import Forget, Label, Place, read_record
from ooc_stream.messages.inputs import id_in
from ooc_stream.messages.place import Sighting, in_milliseconds
from ooc_stream.messages.wrappers import may_hold
from ooc_stream.runtime.bus import Record
from ooc_stream.runtime.handlers.handler import Handler
from ooc_stream.runtime.handlers.resources import StageResources
from ooc_stream.settings import Settings

ITEM = {"id": "c1", "text": "Hello"}
BARE = json.dumps(ITEM).encode()
CHANGE = {"before": None, "after": ITEM, "op": "c", "source": {"table": "comments"}}
EVENT = {"specversion": "1.0", "id": "event-9", "source": "/forum", "type": "comment"}
ROW = {"database": "forum", "table": "comments", "data": ITEM}
REGISTRY = b"\0\0\0\0\x07"
NOW = 1_800_000_000_000


def encoded(record):
    return record if isinstance(record, bytes) else json.dumps(record).encode()


@pytest.mark.parametrize(
    "record",
    [
        REGISTRY + BARE,
        b"\0\0\0\0{" + BARE,
        b"\0" * 8 + b"\x07" + BARE,
        b"\x01" + b"u" * 16 + BARE,
        b"\x03\x00" + b"u" * 16 + BARE,
        b"\x03\x05" + b"u" * 16 + zlib.compress(BARE),
        gzip.compress(BARE, mtime=0),
        {"schema": {"type": "struct"}, "payload": ITEM},
        {"schema": None, "payload": BARE.decode()},
        EVENT | {"data": ITEM},
        EVENT | {"data_base64": base64.b64encode(BARE).decode()},
        EVENT | {"data": ITEM, "data_base64": None},
        ROW | {"type": "update"},
        ROW | {"type": "INSERT", "data": [ITEM], "id": 7, "isDdl": False},
        {"operationType": "insert", "fullDocument": {"_id": {"$oid": "c1"}, "text": "Hello"}},
        CHANGE | {"after": json.dumps({"_id": "c1", "text": "Hello"})},
        {"subscription": "s", "message": {"data": base64.b64encode(BARE).decode()}},
        ITEM | {"parent": {"id": "p1"}, "categories": [{"id": 3, "name": "News"}]},
        ITEM | {"parent": 17, "categories": {"main": "News"}},
        CHANGE,
        REGISTRY + encoded({"schema": {}, "payload": CHANGE}),
        BARE.decode(),
        ITEM | {"format": "markdown"},
        ITEM | {"Format": {"markup": "html"}},
        ITEM | {"schema": "v2", "payload": {"id": "other", "text": "Other"}},
        ITEM | {"forget": "false"},
    ],
)
def test_an_item_is_found_in_any_standard_wrapper(record):
    assert read_record(Item, encoded(record)) == Item(**ITEM)
    assert id_in(encoded(record)) == "c1"


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (REGISTRY + b"\x04c1\x0cSECRET", "Schema Registry"),
        (b"\n\x02c1\x12\x06SECRET", "Avro or Protobuf"),
        (b"Obj\x01\x04SECRET", "Avro container"),
        (b"\x82\xa2id\xa2c1\xa4text\xa6SECRET", "MessagePack"),
        (EVENT | {"data": {"body": "SECRET"}}, "in a CloudEvent: id"),
        (CHANGE | {"before": ITEM, "after": None, "op": "d"}, "Debezium.*deletion"),
        (gzip.compress(b"{" + b" " * (8 << 20), mtime=0), "gzip.*limit"),
        (ROW | {"type": "delete"}, "Maxwell.*deletion"),
        ({"operationType": "delete", "documentKey": {"_id": "c1"}}, "MongoDB.*deletion"),
        ({"SECRET": ITEM}, "wrapper that we do not know"),
        (ITEM | {"format": 2}, "format"),
        (ITEM | {"forget": "SECRET"}, "forget"),
    ],
    ids=range(12),
)
def test_what_cannot_be_judged_has_a_cause_that_names_its_wrapper(record, words):
    with pytest.raises(BadInput, match=words) as raised:
        read_record(Item, encoded(record))
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize("kind", [Item, Label])
@pytest.mark.parametrize("wish", [{"Forget": True}, {"forget": "true"}, {"FORGET": 1}, {"forget": "Yes", "text": "Hi"}])
def test_a_request_to_forget_has_one_reading(kind, wish):
    assert read_record(kind, encoded({"id": "k1"} | wish)) == Forget(id="k1", forget=True)


@pytest.mark.parametrize(
    "record",
    [
        b'{"text": "cut", "id": "k1", "metadata": {"id": "thread',
        b'{"metadata": {"id": "thread"}, "text": "he said "no", "ID": "k1"}',
        b'{"text": "' + b"x" * (2 << 20) + b'", "id": "k1"}',
        b'[{"id": "k1", "text": "in a list"}]',
        b'{"id": "event-9", "body": {"id": "k1", "text": "in a wrapper of their own"}}',
    ],
    ids=["cut", "misquoted", "huge", "listed", "wrapped"],
)
def test_the_id_of_a_broken_record_is_found_wherever_it_stands(record):
    assert id_in(record) == "k1"


def test_the_quick_look_passes_over_no_request_to_forget():
    request = encoded({"id": "k1", "Forget": True})
    hidden = base64.b64encode(request).decode()
    wrapped = [EVENT | {"data_base64": hidden}, {"subscription": "s", "message": {"data": hidden}}]
    for record in map(encoded, [request, gzip.compress(request), request.replace(b"o", b"\\u006f"), *wrapped]):
        assert isinstance(read_record(Item, record), Forget) and may_hold(record, b"forget")
    assert not may_hold(BARE, b"forget")


async def test_a_request_to_forget_sets_out_for_vote_first_so_that_the_next_text_cannot_overtake_it():
    intake = Handler("s-proxy", StageResources(Settings(), {}, None, None))
    outputs = await intake(Record("items", 0, 0, NOW, encoded({"id": "k1", "forget": True})))
    assert [each.topic for each in outputs] == ["vote", "labels"]


def test_a_time_is_read_in_any_unit():
    assert {in_milliseconds(each) for each in (NOW // 1000, NOW, NOW * 1000, NOW * 10**6)} == {NOW}


def sighting(offset, stamped, seen, partition=0):
    return Sighting(Place(None, NOW + stamped * 1000, partition, offset), NOW + seen * 1000)


@pytest.mark.parametrize(
    ("first", "edit"),
    [
        pytest.param(sighting(900, 0, 1), sighting(0, 60, 61), id="the topic was recreated"),
        pytest.param(sighting(0, 0, 1), sighting(0, 60, 61), id="recreated, and the same offset"),
        pytest.param(sighting(5, 0, 1), sighting(6, -9000, 2), id="the edit's clock is behind"),
        pytest.param(sighting(5, 9000, 1), sighting(6, 2, 2), id="the first one's clock is ahead"),
        pytest.param(sighting(5, 9000, 1), sighting(0, 5, 5, partition=1), id="ahead, in another partition"),
        pytest.param(sighting(5, 9000, 50), sighting(6, 9001, 2), id="both ahead, and the first is read again"),
        pytest.param(sighting(5, 0, 50), sighting(6, 1, 2), id="the first is read again"),
    ],
)
def test_an_edit_follows_the_first_text_whichever_finishes_first(first, edit):
    assert edit.follows(first) and not first.follows(edit)


class Classifying:
    name = "classifier"

    def __init__(self, failure=None):
        self.classifier, self._failure, self.threads = self, failure, set()

    def model(self, stage):
        return None

    async def predict(self, question):
        self.threads.add(threading.current_thread())
        if "poison" in question.text:
            raise self._failure
        return Prediction({"toxic": 0.1})


def pipeline(models, **settings):
    return Pipeline(models=models, model="given", method={"transform": "edit"}, **settings)


async def test_with_a_shadows_settings_every_item_is_still_decided():
    async with pipeline(
        Classifying(), kafka={"topic_prefix": "trial", "shadow_of": "ooc", "shadow_share": 0.1}
    ) as judge:
        verdicts = await asyncio.wait_for(asyncio.gather(*(judge.decide("Hi", id=n) for n in range(20))), 30)
    assert {each.action for each in verdicts} == {"allow"}


@pytest.mark.parametrize("failure", [ItemFailed("it fails"), asyncio.CancelledError()])
@pytest.mark.parametrize("metadata", [object(), b"\xff"], ids=["object", "bytes"])
async def test_a_failing_item_whose_metadata_is_not_json_ends_its_call_alone(failure, metadata):
    async with pipeline(Classifying(failure)) as judge, asyncio.timeout(30):
        with pytest.raises(ItemFailed):
            await judge.decide("poison", metadata=metadata)
        assert (await judge.decide("Hi")).action == "allow"


async def test_a_long_text_is_decided_with_its_model_called_from_the_callers_thread():
    models = Classifying(ItemFailed("it fails"))
    async with pipeline(models) as judge, asyncio.timeout(30):
        assert len((await judge.trace("Muslims met. " * 1000)).branches) > 1
        with pytest.raises(ItemFailed):
            await judge.decide("poison " * 1000)
    assert models.threads == {threading.current_thread()}


async def test_when_a_stage_dies_every_call_ends():
    class Fatal(BaseException):
        pass

    async with pipeline(Classifying(Fatal())) as judge, asyncio.timeout(30):
        for text in ("poison", "Hi"):
            with pytest.raises(Stuck, match="open a new pipeline"):
                await judge.decide(text)


async def test_the_pipeline_logs_to_standard_error_and_leaves_structlog_unconfigured(capsys):
    structlog.reset_defaults()
    async with pipeline(Classifying(ItemFailed("it fails"))) as judge:
        with pytest.raises(ItemFailed):
            await judge.decide("poison")
    out, err = capsys.readouterr()
    assert (out, json.loads(err)["event"], structlog.is_configured()) == ("", "dead_letter", False)
