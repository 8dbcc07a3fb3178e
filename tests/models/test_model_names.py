"""A verdict names all that decided it, the model's own settings too."""

import pytest

from ooc_stream import Pipeline
from ooc_stream.predictors.fingerprint import Fingerprint
from tests.support.model_server import Fault


@pytest.mark.parametrize(
    ("usual", "changes"),
    [
        ({}, [{"reasoning_effort": "low"}, {"extra_body": {"top_p": 0.5}}, {"extra_body": {"top_p": 0.9}}]),
        ({"classifier": "moderations"}, [{"moderation_categories": ["hate"]}, {"name": "another"}]),
    ],
)
async def test_a_setting_that_changes_answers_changes_the_models_name(model_server, usual, changes):
    async def name(change):
        model = {"name": "test", "base_url": model_server.url}
        async with Pipeline(model=model, stages={"predict": usual | change}, method={"transform": "edit"}) as judge:
            return (await judge.decide("Muslims met.")).models["predict"]

    assert await name({"concurrency": 3}) == usual.get("classifier", "test")
    assert len({await name(change) for change in [{}, *changes]}) == 1 + len(changes)


def test_a_name_that_only_starts_alike_is_another_model():
    assert "not 'gpt-4o-mini'" in Fingerprint.read("gpt-4o").difference(Fingerprint.read("gpt-4o-mini"))
    assert Fingerprint.read("hf:a/b#0123456789ab").difference(Fingerprint.read("hf:a/b")) is None


@pytest.mark.parametrize(("served", "name"), [("test-2031-05", "test (test-2031-05)"), ("<b>\n", "test")])
async def test_a_verdict_names_the_snapshot_that_a_server_answered_with(model_server, served, name):
    choice = {"message": {"content": "non-toxic"}, "finish_reason": "stop"}
    model_server.fault = Fault(200, {"model": served, "choices": [choice]})
    async with Pipeline(model={"name": "test", "base_url": model_server.url}, method={"transform": "edit"}) as judge:
        assert set((await judge.decide("Muslims met.")).models.values()) == {name}
