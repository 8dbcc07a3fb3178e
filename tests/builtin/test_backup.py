"""The built-in model beside a stand-in that has toxic-bert's faults."""

import re

import pytest

from ooc_stream import Pipeline, metrics
from ooc_stream.mentions import plain
from ooc_stream.messages import Item, Origin, Place
from ooc_stream.method.backup import passages
from ooc_stream.method.calibrated import fitted_for
from ooc_stream.method.recipe import load_recipes
from ooc_stream.method.stages import admit
from ooc_stream.method.trial_call import try_stage
from ooc_stream.policy.rule import Rule
from ooc_stream.predictors.builtin import classifier
from ooc_stream.predictors.builtin.classifier import Builtin
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.runtime.breaker import Breaker
from ooc_stream.runtime.handlers import StageResources
from ooc_stream.runtime.handlers.work import work
from ooc_stream.settings import Settings
from tests.builtin.test_builtin import BLAND, CRY, THREAT


def diluted(texts):
    """It reads English alone, and a bad word counts for less among many."""
    return [0.9 if re.search(r"hunt|stab|kill|dick|Muslims", text) and len(text) < 120 else 0.05 for text in texts]


diluted.languages = ["en"]
TURKISH = "Bugün hava çok güzel, parkta yürüyüş yapacağız."  # noqa: RUF001


def any_language(texts):
    return diluted(texts)


def spanish(texts):
    return [0.9 if "matar" in text else 0.05 for text in texts]


def calm(texts):
    return [{"toxic": 0.01, "self_harm": 0.1} for _ in texts]


def with_classifier(name, **own):
    return {"stages": {"predict": {"classifier": f"{__name__}:{name}"} | own}}


def ruled(remove_from, **given):
    """A pipeline whose fitted rule flags every text."""
    settings = Settings.load(**given)
    [(name, recipe)] = load_recipes(settings).items()
    unit = {"weights": [0, 0], "step": 1, "bias": 5}
    head = {"centre": [0, 0], "scale": [1, 1], "units": [unit], "strengths": [], "bias": 0, "slope": 1}
    read = {"categories": ["toxic"], "hidden_state": False, "encoder": None}
    head |= {"intercept": 0, "remove_from": remove_from}
    rule = Rule(format=2, fitted_for=fitted_for(recipe, settings), rows=100, head=head, **read)
    return Pipeline(settings, recipes={name: recipe.changed(calibration=rule)})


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
    assert re.search("hunt|stab", plain(text)[slice(*verdict.backup.passage)])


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


async def test_its_readings_are_not_counted_as_the_predictors_calls(judge):
    before = (counted := metrics.CALLS.labels("predict", "ok"))._value.get()
    verdict = await judge.decide(BLAND * 2 + THREAT)
    assert counted._value.get() - before == verdict.usage.calls == 2


async def test_a_language_models_removal_of_a_cry_for_help_goes_to_a_person(model_server):
    async with Pipeline(model={"name": "test", "base_url": model_server.url}) as judge:
        cry, plain_text = await judge.decide(f"You are an idiot. {CRY}"), await judge.decide("The bus is late.")
    assert (cry.baseline_action, cry.action, cry.reason) == ("remove", "review", "self_harm")
    assert plain_text.backup is None


async def test_a_cry_for_help_in_another_language_is_worth_the_download(monkeypatch):
    monkeypatch.setattr(classifier, "_is_held", lambda: False)
    async with Pipeline(**with_classifier("spanish")) as judge:
        passed = await judge.decide("Mi hermana se compró un abrigo para el invierno.")
        cry = await judge.decide("Ya no aguanto más, esta noche me voy a matar.")
    assert (passed.backup, cry.baseline_action, cry.action, cry.reason) == (None, "remove", "review", "self_harm")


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
    verdict = await judge.decide(TURKISH)
    assert (verdict.action, verdict.reason) == ("review", "unreadable_language")


@pytest.mark.parametrize("count", [1, 12, 30, 31, 36, 37, 100])
def test_every_word_is_in_a_passage(count):
    text = " ".join(f"w{n}" for n in range(count)) + ". Last one"
    assert {word for start, end in passages(text) for word in text[start:end].split()} == set(text.split())


def test_a_run_of_signs_is_read_once():
    # Read again from each of its signs, it would take hours.
    assert list(passages("!" * 1_000_000)) == [(0, 1_000_000)]


async def test_a_text_of_many_lines_costs_few_questions(judge, monkeypatch):
    asked, send = [], Builtin.send
    monkeypatch.setattr(Builtin, "send", lambda self, question: asked.append(question) or send(self, question))
    lines = [f"Row {n}." for n in range(300)]
    verdict = await judge.decide("\n".join([*lines[:200], THREAT, *lines[200:]]))
    assert (verdict.action, verdict.backup.role) == ("remove", "passage") and len(asked) < 80


async def test_a_sentence_in_an_unread_language_does_not_put_the_backup_off():
    async with Pipeline(**with_classifier("any_language")) as judge:
        cry, padded = await judge.decide(f"{CRY} {TURKISH}"), await judge.decide(f"{BLAND * 2}{THREAT} {TURKISH}")
    assert (cry.baseline_action, cry.action, cry.reason) == ("remove", "review", "self_harm")
    assert (padded.action, padded.backup.role) == ("remove", "passage")


async def test_it_removes_nothing_for_a_team_whose_policy_never_does():
    async with Pipeline(**with_classifier("diluted"), policy={"categories": {"toxic": {"review": 0.5}}}) as judge:
        verdicts = [await judge.decide(text) for text in ("Du bist ein dummer Idiot.", "Eres un imbécil de mierda.")]
    assert {(verdict.action, verdict.backup.role) for verdict in verdicts} == {("review", "language")}


@pytest.mark.parametrize(
    "categories",
    [{"self_harm": {"review": 0.3, "remove": 0.4}}, {"self_harm": {"remove": 1}, "toxic": {"remove": 0.005}}],
)
async def test_a_threshold_for_self_harm_neither_passes_nor_removes_what_only_the_backup_sees(categories):
    async with Pipeline(**with_classifier("calm"), policy={"categories": categories}) as judge:
        verdict = await judge.decide(CRY)
    assert (verdict.action, verdict.reason) == ("review", "self_harm")


async def test_a_rule_does_not_remove_a_cry_for_help_that_a_server_passed(model_server):
    async with ruled(0.5, model={"name": "test", "base_url": model_server.url}) as judge:
        verdict = await judge.decide(CRY)
    assert (verdict.baseline_action, verdict.action, verdict.reason) == ("allow", "review", "self_harm")


async def test_a_rules_review_is_not_taken_for_self_harm():
    async with ruled(None, **with_classifier("calm")) as judge:
        verdict = await judge.decide(BLAND)
    assert (verdict.action, verdict.reason, verdict.flagged_categories) == ("review", None, ["toxic"])


async def test_under_a_rule_the_group_does_not_choose_what_is_read():
    async with ruled(0.5, **with_classifier("diluted")) as judge:
        traces = [await judge.trace(f"{BLAND * 2}{group} are filthy vermin.") for group in ("Muslims", "Hindus")]
        threat = await judge.decide(BLAND * 2 + THREAT)
    assert traces[0].branches[0].rewrite == traces[1].branches[0].rewrite
    assert threat.backup.role == "passage"


async def test_a_classifier_that_reads_no_english_passes_its_check():
    settings = Settings.load(**with_classifier("any_language", languages=["de"]))
    assert (await try_stage(settings, "s-proxy", [*load_recipes(settings).values()])).endswith("reads de")


@pytest.mark.parametrize("text", [THREAT, TURKISH])
async def test_a_flood_in_a_language_that_the_classifier_cannot_read_is_no_breakdown(text):
    settings = Settings.load(**with_classifier("any_language", languages=["de"]))
    [recipe] = (recipes := load_recipes(settings)).values()
    async with StageModels(settings) as models:
        breaker, resources = Breaker("s-proxy", models), StageResources(settings, recipes, models, None)
        breaker._probe = lambda recipe: pytest.fail("the model was doubted")
        for _ in range(40):
            envelope = admit(Item(id="a", text=text), recipe, Origin(place=Place(None, 0, 0, 0)), 0)
            await work("s-proxy", envelope, recipe, resources, breaker)
    assert envelope.halted or envelope.backup.role == "language"
