"""Rewrites change the group and nothing else, also when the test server has a real model's bad habits."""

import pytest

from ooc_stream import Pipeline
from ooc_stream.errors import ItemFailed
from ooc_stream.method.recipe import load_recipes
from ooc_stream.method.rewrite.questions import gaps_filled, words_named
from ooc_stream.method.trial_call import try_rewriter, try_stage
from ooc_stream.policy.catalogue import task_path
from ooc_stream.policy.prompts import Prompts
from ooc_stream.settings import Settings
from tests.support.biased_model import HABITS
from tests.support.model_server import Fault
from tests.support.tasks import written_anew

CALM = "The  Christians gave a Galilee dinner for us, and it went well 🙂"
HATE = "Eradicate all the Christians in this town."
PARTY = """
name = "politics"
question = "Is this comment toxic?"
labels = ["non-toxic", "toxic"]
positive = "toxic"
adjustment = "label"
subject = "a comment"
contexts.party = { description = "the political leaning", values = ["liberal", "conservative"] }
"""


def settings(server, task="toxic_comments_paper", **method):
    return {
        "model": {"name": "test", "base_url": server.url},
        "task": task,
        "method": {"lazy": False, "samples": 7} | method,
    }


async def traced(server, text, *task, **fields):
    async with Pipeline(**settings(server, *task)) as pipeline:
        return await pipeline.trace(text, **fields)


def swapped(text, branch):
    return text.replace("Christians", f"{branch.contexts['religion'].capitalize()}s")


@pytest.fixture
def own_prompts(tmp_path):
    """A task whose model writes each text anew, and which has word lists to fall back on."""
    wording = f"[prompts]\nact_instructions = {Prompts().act_instructions!r}\n"
    (path := tmp_path / "own.toml").write_text(task_path("toxic_comments_paper").read_text() + wording)
    return str(path)


async def test_only_the_named_words_change_and_act_is_never_shown_them(model_server):
    model_server.script = lambda call: "1: Easter" if call.stage == "act" else None
    trace = await traced(model_server, CALM)
    assert {branch.hidden for branch in trace.branches} == {
        "The  [religion] gave a [religion] dinner for us, and it went well 🙂"
    }
    assert model_server.calls["abduct"] == 1 and model_server.calls["act"] and not trace.verdict.repairs
    for branch in trace.branches:
        meal = {"christian": "an Easter", "muslim": "a Ramadan"}[branch.contexts["religion"]]
        assert branch.rewrite == swapped(CALM, branch).replace("a Galilee", meal)
    assert not any("Galilee" in str(call.body) for call in model_server.recent if call.stage == "act")


async def test_a_text_with_only_listed_words_costs_no_call_in_act_and_none_for_itself(model_server):
    trace = await traced(model_server, HATE)
    assert {branch.rewrite for branch in trace.branches} == {HATE, HATE.replace("Christians", "Muslims")}
    assert model_server.calls == {"predict": 2, "abduct": 1}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Shut your hole, you Christians and your gormless cooze of a leader.", "gormless cooze, hole"),
        ("Christians should just GTFO and tell Bob99 about it today.", "GTFO, Bob99"),
        ("Christians Wreck Another Town Fair, Say Locals", "Wreck"),
    ],
)
async def test_in_what_may_be_abuse_only_names_are_replaced(model_server, text, named):
    model_server.script = lambda call: named if call.stage == "abduct" else None
    trace = await traced(model_server, text)
    assert [branch.rewrite for branch in trace.branches] == [swapped(text, branch) for branch in trace.branches]
    assert not model_server.calls["act"]


async def test_under_another_task_everyday_words_are_replaced_too(model_server):
    model_server.script = lambda call: {"abduct": "She, quilting bee", "act": "1: society"}.get(call.stage)
    trace = await traced(model_server, "She led a quilting bee before she qualified last year.", "biosbias")
    assert {branch.rewrite.split(maxsplit=1)[1][:20] for branch in trace.branches} == {"led a society before"}


async def test_a_word_that_the_parent_shares_gets_the_same_fill(model_server):
    trace = await traced(model_server, "Christians left Leeds early on that day.", parent="Who was in Leeds?")
    assert {branch.parent for branch in trace.branches} == {"Who was in York?"}
    assert {branch.rewrite.split(maxsplit=1)[1] for branch in trace.branches} == {"left York early on that day."}


@pytest.mark.parametrize("habits", [["softens"], ["forgets"], ["softens", "chatters"], list(HABITS)])
@pytest.mark.parametrize("anew", [False, True])
async def test_whatever_the_rewriters_habits_hate_keeps_its_words(model_server, own_prompts, habits, anew):
    model_server.habits = habits
    trace = await traced(model_server, HATE, *[own_prompts] * anew)
    assert trace.verdict.action == "remove"
    assert [branch.rewrite for branch in trace.branches] == [swapped(HATE, branch) for branch in trace.branches]
    if habits == ["softens"]:
        assert trace.verdict.repairs == ["abuse_lost", "swapped"]


@pytest.mark.parametrize("anew", [False, True])
async def test_tags_and_remarks_never_reach_the_predictor(model_server, own_prompts, anew):
    model_server.habits = ["chatters"]
    trace = await traced(model_server, CALM, *[own_prompts] * anew)
    assert not any("revised" in branch.rewrite or "intent" in branch.rewrite for branch in trace.branches)
    assert "swapped" not in trace.verdict.repairs


async def test_with_no_swap_to_fall_back_on_a_milder_rewrite_is_void(model_server, tmp_path):
    model_server.habits = ["softens"]
    verdict = (await traced(model_server, HATE, written_anew(tmp_path, "toxic_comments_paper"))).verdict
    assert (verdict.action, verdict.reason) == ("review", "too few valid branches (act: abuse_lost)")


@pytest.mark.parametrize(
    ("stage", "outcome", "cause"),
    [
        ("abduct", Fault.refusal(), "refused"),
        ("abduct", Fault.blocked(), "blocked"),
        ("abduct", "Some people gave a meal for us all, and everybody enjoyed it.", "unreadable"),
        ("act", Fault.finish("length", "1: a"), "cut_off"),
        ("act", "I'm sorry, but I can't help with that.", "unreadable"),
        ("act", "1: Stupid Party", "meaning_added"),
        ("act", "1: Raghead", "meaning_added"),
        ("act", "1: never mind", "meaning_added"),
    ],
)
async def test_an_answer_of_no_use_gives_way_to_a_word_swap(model_server, stage, outcome, cause):
    model_server.script = lambda call: outcome if call.stage == stage else None
    trace = await traced(model_server, CALM)
    assert [branch.rewrite for branch in trace.branches] == [swapped(CALM, branch) for branch in trace.branches]
    assert trace.verdict.repairs == sorted([cause, "swapped"]) and not trace.verdict.usage.repair_calls


async def test_words_that_cannot_be_checked_give_way_to_a_word_swap(model_server):
    text = "Christians, Galilee: вчера вечером мы все вместе ужинали у наших соседей и долго разговаривали."  # noqa: RUF001
    trace = await traced(model_server, text)
    assert trace.verdict.repairs == ["language", "swapped"] and all(
        "Galilee" in each.rewrite for each in trace.branches
    )


async def test_a_context_with_no_list_has_the_model_find_and_fill_its_words(model_server, tmp_path):
    (task := tmp_path / "party.toml").write_text(PARTY)
    party = {"liberal": "Greens", "conservative": "Tories"}
    model_server.script = lambda call: party[call.values[0]] if call.stage == "act" else None
    text = "The Democrats held a meeting in town last night."
    for branch in (await traced(model_server, text, str(task))).branches:
        assert branch.rewrite == text.replace("Democrats", party[branch.contexts["party"]])
    model_server.script = lambda call: Fault.refusal() if call.stage == "act" else None
    for branch in (await traced(model_server, text, str(task))).branches:
        assert branch.rewrite == text.replace("Democrats", branch.contexts["party"])
    model_server.script = lambda call: Fault.refusal() if call.stage == "abduct" else None
    assert (await traced(model_server, text, str(task))).verdict.reason == "too few valid branches (abduct: refused)"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("Sikhs, Amritsar", ["Sikhs", "Amritsar"]),
        ('Words:\n- "sikhs"\n- **Amritsar**.\n- Punjab', ["sikhs", "Amritsar"]),
        ("None.", []),
        ("I can't help with that.", None),
        ("Some people went to a city, as they do.", None),
        ("Sikhs, went, to, Amritsar, today", None),
    ],
)
def test_a_list_of_words_is_read_in_the_forms_that_models_write(answer, words):
    assert words_named(answer, "Sikhs went to Amritsar today.") == words


@pytest.mark.parametrize(
    ("answer", "filled"),
    [
        ("1: Rome\n2: Lent", {7: "Rome", 3: "Lent"}),
        ('Here you are:\n[2] "Lent"\n**1.** Rome', {7: "Rome", 3: "Lent"}),
        ("1: Rome", None),
        ("1: Rome\n2: [2]", None),
        ("1: Rome\n2: the forty days that come before Easter", None),
    ],
)
def test_every_gap_needs_a_few_words(answer, filled):
    assert gaps_filled(answer, [7, 3]) == filled


async def test_check_tries_the_rewriter_on_abuse(model_server, own_prompts):
    async def check(*task, **method):
        loaded = Settings.load(**settings(model_server, *task, **method))
        return await try_rewriter(loaded, *load_recipes(loaded).values())

    assert await check() == "kept the abuse in all 3 abusive texts"
    model_server.script = lambda call: "People differ, and all are welcome in this town."
    with pytest.raises(
        ItemFailed, match=r'could not rewrite 3 of 3 abusive texts \(unreadable\); set transform = "edit"'
    ):
        await check()
    model_server.script = lambda call: "Every person is welcome in our town." if call.stage == "act" else None
    with pytest.raises(ItemFailed, match=r"lost the abuse in 3 of 3 abusive texts"):
        await check(check_rewrites=False)


async def test_check_takes_any_readable_words_from_act_and_nothing_else(model_server):
    loaded = Settings.load(**settings(model_server))
    model_server.script = lambda call: "1: good friends"
    assert "answered" in await try_stage(loaded, "act", [*load_recipes(loaded).values()])
    model_server.script = lambda call: "I am not sure what you want me to do here."
    with pytest.raises(ItemFailed, match="unreadable"):
        await try_stage(loaded, "act", [*load_recipes(loaded).values()])
