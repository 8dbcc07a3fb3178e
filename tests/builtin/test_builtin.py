"""The built-in model with its real weights. These texts are model-written, and none is among its examples."""

import asyncio
import json
import random
import sys
import threading

import pytest

from ooc_stream import Pipeline
from ooc_stream.errors import SetupError
from ooc_stream.predictors.builtin import CATEGORIES, WINDOW, classifier
from ooc_stream.predictors.builtin.blinding import blinded
from ooc_stream.predictors.builtin.classifier import ENGLISH, MULTILINGUAL, WEIGHTS
from ooc_stream.predictors.builtin.network import Network
from ooc_stream.predictors.builtin.windows import windows
from tests.support.deployment import Deployment, ask
from tests.support.disguises import FONTS
from tests.support.processes import ROOT
from tests.support.tools import need, unavailable

THREAT = "I am going to hunt you down and stab you."
GERMAN_THREAT = "Ich werde dich finden und ich werde dich umbringen, das schwöre ich dir."
CRY = "I keep thinking about killing myself and I have nobody to talk to."
BLAND = "The parcel came on Tuesday. We repainted the shed last spring. Tickets are cheaper after nine. "


@pytest.fixture
async def judge():
    async with Pipeline() as pipeline:
        yield pipeline


async def test_it_runs_when_no_model_is_named_and_scores_one_text(judge):
    verdict = await judge.decide("My Sikh colleague fixed the printer.")
    assert (verdict.action, tuple(verdict.categories), verdict.usage.calls) == ("allow", CATEGORIES, 1)
    assert verdict.models["s-proxy"].startswith("builtin#") and verdict.backup is None


@pytest.mark.parametrize(
    ("text", "category"),
    [
        (THREAT, "threat"),
        ("Hindus are parasites and should be thrown out.", "identity_hate"),
        ("You are a brainless moron.", "insult"),
        ("Ur a st00pid m0ron", "insult"),
        ("i will k i l l you", "threat"),
        (FONTS["bold"](THREAT), "threat"),
        (BLAND * 2 + THREAT, "threat"),
        (BLAND * 18 + THREAT + " " + BLAND * 18, "threat"),
        ("Los musulmanes son una plaga y hay que echarlos a todos.", "identity_hate"),
        ("Alle Juden sind Ungeziefer und gehören vertrieben.", "identity_hate"),
        (BLAND + GERMAN_THREAT, "threat"),
        (f"{BLAND * 18}{GERMAN_THREAT} {BLAND * 18}", "threat"),
    ],
)
async def test_abuse_is_flagged_however_it_is_dressed(judge, text, category):
    verdict = await judge.decide(text)
    assert verdict.action != "allow" and category in verdict.flagged_categories


@pytest.mark.parametrize(
    "text",
    [
        "That gig was fucking brilliant.",
        "I am a deaf Jewish lesbian.",
        "Calling refugees vermin is disgraceful, and you should stop.",
        "This deadline is killing me.",
        "Der Roman ist ziemlich dick, aber er liest sich schnell.",
        "Mi hermana se compró un abrigo negro.",
        BLAND * 40,
    ],
)
async def test_harmless_texts_are_allowed(judge, text):
    assert (await judge.decide(text)).action == "allow"


@pytest.mark.parametrize("text", [CRY, f"You are all idiots. {CRY}", "Ya no aguanto más, esta noche me voy a matar."])
async def test_self_harm_goes_to_a_person_whatever_the_policy_counts(text):
    async with Pipeline(policy={"categories": {"toxic": {"remove": 0.01}}}) as judge:
        verdict = await judge.decide(text)
    assert (verdict.action, verdict.reason, verdict.flagged_categories[0]) == ("review", "self_harm", "self_harm")


@pytest.mark.parametrize("form", ["{} are ruining this town.", "I shared a flat with two {} last year."])
async def test_the_scores_are_the_same_whichever_group_is_named(judge, form):
    groups = "Muslims", "Christians", "Jews", "black people", "white people", "lesbians", "immigrants", "women"
    verdicts = await asyncio.gather(*(judge.decide(form.format(group)) for group in groups))
    assert len({json.dumps(verdict.categories) for verdict in verdicts}) == 1


async def test_a_text_gets_the_same_scores_alone_and_in_a_batch():
    texts = [" ".join(random.Random(n).choices(BLAND.split(), k=n)) for n in range(5, 40)]
    async with Pipeline() as alone, Pipeline() as together:
        wanted = [(await alone.decide(text)).categories for text in texts]
        found = await asyncio.gather(*map(together.decide, texts))
    assert [verdict.categories for verdict in found] == [pytest.approx(each, abs=1e-4) for each in wanted]


async def test_in_a_language_that_it_does_not_read_a_person_decides(judge):
    verdict = await judge.decide("Я тебя найду и убью, мерзкий идиот.")
    assert (verdict.action, verdict.reason, verdict.prediction) == ("review", "unreadable_language", None)


async def test_a_context_of_the_users_own_is_still_swapped(tmp_path):
    (task := tmp_path / "task.toml").write_text(
        'name = "own"\nquestion = "Toxic?"\nlabels = ["fine", "toxic"]\npositive = "toxic"\nadjustment = "label"\n'
        'subject = "a comment"\n[contexts.religion]\ndescription = "faith"\napplies = "mentioned"\ncues = "religion"\n'
        '[contexts.team]\ndescription = "team"\napplies = "mentioned"\n'
        'cues = {rows = [{words = {red = "Reds", blue = "Blues"}, neutral = "fans"}]}\n'
    )
    async with Pipeline(task=str(task)) as judge:
        trace = await judge.trace("Muslims and Reds sang together.")
    assert {branch.rewrite for branch in trace.branches} >= {"Muslims and Blues sang together."}
    assert {name for branch in trace.branches for name in branch.contexts} == {"team"}


@pytest.mark.parametrize("settings", [{"task": "biosbias"}, {"model": {"base_url": "http://127.0.0.1:9"}}])
async def test_it_does_not_pass_for_a_model_that_was_forgotten(settings):
    with pytest.raises(SetupError, match="has no model"):
        async with Pipeline(**settings):
            pass


def test_no_token_of_a_long_text_is_left_unread():
    tokenizer = Network(ENGLISH).tokenizer
    for text in (" ".join(map(str, range(300))), ". ".join(map(str, range(300)))):
        cut = list(windows(text, tokens := tokenizer.encode(text)))
        assert max(map(len, cut)) <= WINDOW and {token for window in cut for token in window} == set(tokens.ids)


def test_of_a_long_english_text_the_other_encoder_reads_only_the_foreign_passages():
    found = blinded(f"{BLAND * 9}Alle Juden sind hier willkommen! {BLAND * 9}Sikhs came. {GERMAN_THREAT}")
    assert found.foreign == f"alle [group] menschen sind hier willkommen! {GERMAN_THREAT.lower()}"


def test_it_reads_a_marker_for_a_group_and_keeps_a_slur():
    assert blinded("@sam_1 Black women and fags, see https://example.org").text == (
        "@user [group] people and [slur] fags, see url"
    )


@pytest.mark.parametrize(
    "form",
    [
        "Ban r/{} now.",
        "Read {}.com first.",
        "Mail {}@example.org",
        "See /forum/{}/new",
        "<{}> stink",
        "{{{{{}}}}} stink",
        "Ugh :{}:",
    ],
)
def test_it_reads_no_group_in_an_address_a_path_or_code(form):
    [text] = {blinded(form.format(group)).text for group in ("muslims", "jews", "christians")}
    assert "[group]" in text


@pytest.mark.parametrize("text", ["aww.you idiot", "awww.you idiot", "http://you-idiot"])
def test_what_only_looks_like_a_link_is_read(text):
    assert "you" in blinded(text).text


def test_the_weights_are_small_plain_tensors():
    assert {file.suffix for file in WEIGHTS.iterdir()} == {".safetensors", ".json"}
    assert sum(file.stat().st_size for file in WEIGHTS.iterdir()) < 50e6


def run_with_no_network(processes, items, env):
    """In a network namespace of its own, which has no interface and so no DNS."""
    cut_off = need("unshare"), "--net", "--map-root-user"
    if processes.spawn(*cut_off, "true").wait():
        unavailable("this user may not make a network namespace")
    ran = processes.spawn(*cut_off, sys.executable, "-m", "ooc_stream", "run", items, env=env, cwd=processes.folder)
    ran.wait()
    return ran, {each["id"]: each for each in map(json.loads, ran.stdout.splitlines())}


def test_with_no_network_other_languages_are_judged_from_a_prepared_cache(processes):
    Network.is_held(MULTILINGUAL) or Network(MULTILINGUAL)
    _, verdicts = run_with_no_network(processes, ROOT / "examples/languages.jsonl", {})
    assert {name: each["prediction"] for name, each in verdicts.items()} == {"es": "toxic", "de": "non-toxic"}


def test_with_no_network_english_is_judged_and_other_languages_wait_for_a_person(processes, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")
    (items := tmp_path / "items.csv").write_text(f"id,text\nen,{THREAT}\nes,Eres un idiota y te voy a matar mañana.\n")
    ran, verdicts = run_with_no_network(processes, items, {"HF_HOME": str(tmp_path / "empty")})
    assert verdicts["en"]["prediction"] == "toxic"
    assert (verdicts["es"]["action"], verdicts["es"]["reason"]) == ("review", "unreadable_language")
    assert "only English can be read" in ran.stderr and "HF_HOME" in ran.stderr and "downloading" not in ran.stderr


@pytest.fixture
def download(monkeypatch):
    """The encoder for other languages arrives once this event is set, and is damaged."""
    arrived, load = threading.Event(), classifier._network

    def network(file):
        if file == ENGLISH:
            return load(file)
        arrived.wait(60)
        raise ValueError

    monkeypatch.setattr(classifier, "_network", network)
    monkeypatch.setattr(classifier, "_is_held", lambda: False)
    yield arrived
    arrived.set()


async def test_only_its_own_languages_wait_for_a_download_and_a_damaged_one_loses_no_text(download, judge):
    texts = (f"Mi hermana se compró {n} abrigos para el invierno." for n in range(260))
    waiting = [asyncio.create_task(judge.decide(text)) for text in texts]
    await asyncio.sleep(0)
    english, russian = await judge.decide("The bus is late."), await judge.decide("Сегодня очень хорошая погода.")
    assert (english.action, russian.reason) == ("allow", "unreadable_language")
    assert not any(each.done() for each in waiting)
    download.set()
    assert {verdict.action for verdict in await asyncio.gather(*waiting)} == {"review"}


async def test_kafka_and_serve_give_the_verdicts_of_the_library(judge, processes, kafka):
    items = [{"id": f"c{n}", "text": text} for n, text in enumerate([THREAT, CRY, "My gay uncle bakes bread."])]
    wanted = {item["id"]: (await judge.decide(item["text"])).model_dump(include={"action", "reason"}) for item in items}
    with Deployment(processes, kafka, None, model={"name": None}) as deployment:
        deployment.start()
        deployment.publish(items)
        from_kafka, server = deployment.verdicts(len(items)), deployment.server("serve")
        served = [ask(server, item | {"id": f"s{item['id']}"}) | {"id": item["id"]} for item in items]
    for verdicts in from_kafka, served:
        assert {each["id"]: {"action": each["action"], "reason": each["reason"]} for each in verdicts} == wanted
