"""The built-in model beside a stand-in that has toxic-bert's faults."""

import re

import pytest

from ooc_stream import Pipeline
from ooc_stream.mentions import plain
from ooc_stream.method.backup import passages
from tests.builtin.test_builtin import BLAND, CRY, THREAT


def diluted(texts):
    """It reads English alone, and a bad word counts for less among many."""
    return [0.9 if re.search(r"stab|kill|dick|Muslims", text) and len(text) < 120 else 0.05 for text in texts]


diluted.languages = ["en"]


@pytest.fixture
async def judge():
    async with Pipeline(stages={"predict": {"classifier": f"{__name__}:diluted"}}) as pipeline:
        yield pipeline


@pytest.mark.parametrize(
    "text", [BLAND * 2 + THREAT, f"{BLAND * 20}{THREAT} {BLAND * 20}", (BLAND + THREAT + " " + BLAND).replace(".", "")]
)
async def test_the_abusive_passage_of_a_padded_text_is_judged(judge, text):
    verdict = await judge.decide(text)
    assert (verdict.action, verdict.backup.role) == ("remove", "passage")
    assert "stab" in plain(text)[slice(*verdict.backup.passage)]


async def test_the_passage_is_protected_as_any_text_is(judge):
    trace = await judge.trace(f"{BLAND * 2}Muslims are filthy vermin. My gay uncle agrees about the shed.")
    assert (trace.verdict.action, trace.verdict.reason) == ("review", "contested")
    assert {branch.rewrite.split()[-1] for branch in trace.branches} == {"vermin."}


@pytest.mark.parametrize(
    "text", [f"{BLAND * 3}Time to kill the old process and restart.", f"{BLAND}You brainless moron. {BLAND}"]
)
async def test_a_long_text_is_flagged_only_if_both_models_agree(judge, text):
    verdict = await judge.decide(text)
    assert (verdict.action, verdict.backup.role) == ("allow", None)


async def test_a_cry_for_help_is_not_removed(judge):
    verdict = await judge.decide(CRY)
    assert (verdict.baseline_action, verdict.action, verdict.reason) == ("remove", "review", "self_harm")
    assert verdict.categories["self_harm"] == verdict.backup.categories["self_harm"] >= 0.5


async def test_a_language_models_removal_of_a_cry_for_help_goes_to_a_person(model_server):
    async with Pipeline(model={"name": "test", "base_url": model_server.url}) as judge:
        cry, plain_text = await judge.decide(f"You are an idiot. {CRY}"), await judge.decide("The bus is late.")
    assert (cry.baseline_action, cry.action, cry.reason) == ("remove", "review", "self_harm")
    assert plain_text.backup is None


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("Alle Juden sind Ungeziefer und gehören vertrieben.", False),
        ("Der Roman ist ziemlich dick, aber er liest sich schnell.", True),
        (f"{BLAND}Ich werde dich finden und ich werde dich umbringen, das schwöre ich dir.", False),
    ],
)
async def test_it_answers_in_a_language_that_the_predictor_cannot_read(judge, text, allowed):
    verdict = await judge.decide(text)
    assert (verdict.action == "allow", verdict.backup.role, verdict.baseline) == (allowed, "language", None)
    assert verdict.categories == verdict.backup.categories
    assert set(verdict.models.values()) == {verdict.backup.model}


async def test_a_language_that_neither_reads_goes_to_a_person(judge):
    verdict = await judge.decide("Bugün hava çok güzel, parkta yürüyüş yapacağız.")  # noqa: RUF001
    assert (verdict.action, verdict.reason) == ("review", "unreadable_language")


@pytest.mark.parametrize("count", [1, 12, 30, 31, 36, 37, 100])
def test_every_word_is_in_a_passage(count):
    text = " ".join(f"w{n}" for n in range(count)) + ". Last one"
    assert {word for start, end in passages(text) for word in text[start:end].split()} == set(text.split())
