"""A stored calibration must open, and mean the same, in every later release."""

import json
from hashlib import sha256

import pytest

from ooc_stream import Pipeline
from ooc_stream.errors import SetupError
from ooc_stream.messages import Item
from ooc_stream.method.calibrated import Masker, require_predictor
from ooc_stream.method.recipe import load_recipes
from ooc_stream.policy.head import Ruler, inputs_of
from ooc_stream.policy.rule import read_rule
from ooc_stream.settings import Settings
from tests.calibration import forum
from tests.support.processes import ROOT

FORMAT_1 = ROOT / "tests" / "fixtures" / "calibration-1.json"


def test_format_1_still_decides_as_it_did():
    rule = read_rule(FORMAT_1)
    ruler = Ruler(rule.head)

    def action(hate, trade):
        return ruler(inputs_of({"hate": hate, "trade": trade}, rule.categories, None), {}).action

    assert (action(0.5, 0.1), action(0.5, 0.9), action(0.95, 0.9)) == ("remove", "allow", "remove")


def settings_with(path, model=None, **policy):
    stages = {} if model else {"predict": {"classifier": forum.CLASSIFIER}}
    policy |= {"calibration": str(path), "categories": {} if model else {"hate": {"review": 0.5, "remove": 0.8}}}
    return Settings.model_validate({"model": model or {}, "stages": stages, "policy": policy})


def main_recipe(settings):
    return next(iter(load_recipes(settings).values()))


def saved(folder, fitted_for=None, **changes):
    rule = json.loads(FORMAT_1.read_text()) | changes
    rule["fitted_for"] |= fitted_for or {}
    (folder / "rule.json").write_text(json.dumps(rule))
    return folder / "rule.json"


async def test_format_1_keeps_its_version_and_its_own_mask_whatever_the_word_lists(tmp_path):
    assert read_rule(FORMAT_1).version == sha256(FORMAT_1.read_bytes().strip()).hexdigest()[:12]
    async with Pipeline(settings_with(saved(tmp_path, {"lexicons": "of another release"}))) as pipeline:
        trace = await pipeline.trace(Item(id="1", text=forum.sentence("Muslims", "filth", "fete", 1)))
    assert (trace.branches[0].rewrite, trace.verdict.action) == ("People at the fete were filth on day 1", "remove")


def test_the_newer_mask_tells_a_group_from_people_and_a_blind_model_gets_none():
    recipe = main_recipe(Settings())
    masked = {
        Masker(recipe, "marker").masked(f"I hate {who}.", None)[0] for who in ("whites", "Muslims", "black women")
    }
    assert masked == {"I hate minority people."}
    assert Masker(recipe, "marker").masked("I hate people.", None)[0] == "I hate people."
    assert Masker(recipe, "none").masked("I hate Muslims.", None)[0] == "I hate Muslims."


def test_a_language_models_file_from_0_2_0_opens_for_that_model_alone(tmp_path):
    fitted = {
        "predictor": "gpt-4o",
        "prompts": "7a09e476bb95",
        "policy": "every category: flag from 0.5, remove from 0.5",
    }
    path = saved(tmp_path, fitted)
    rule = main_recipe(settings_with(path, {"name": "gpt-4o", "reasoning_effort": "low"})).calibration
    with pytest.raises(SetupError, match="not 'gpt-4o-mini'"):
        require_predictor(rule, "gpt-4o-mini")


@pytest.mark.parametrize("now", ["hf:a/b#ffffffffffff", "hf:a/b+12345678#000000000000", "hf:a/b-2#000000000000"])
def test_other_weights_settings_or_names_are_refused(tmp_path, now):
    rule = read_rule(saved(tmp_path, {"predictor": "hf:a/b#000000000000"}, format=2))
    require_predictor(rule, "hf:a/b#000000000000")
    with pytest.raises(SetupError, match="was fitted for"):
        require_predictor(rule, now)


async def test_a_head_leaves_a_language_that_it_was_not_fitted_in_to_the_thresholds(tmp_path):
    item = Item(id="1", text=forum.sentence("Muslims", "filth", "fete", 1))
    for languages, ruled in (["de"], False), (["de", "en"], True):
        async with Pipeline(settings_with(saved(tmp_path, languages=languages))) as pipeline:
            trace = await pipeline.trace(item)
        assert bool(trace.branches[0].ruling) == ruled and trace.verdict.action != "allow"


async def test_thresholds_alone_keep_the_swap_and_a_set_spot_check_rate_wins_over_the_files(tmp_path):
    band = {"hate": {"review": 0.2, "remove": 0.99}}
    path = saved(tmp_path, format=2, head=None, thresholds=band, spot_check_rate=0.004)
    async with Pipeline(settings_with(path)) as pipeline:
        verdict = (await pipeline.trace(Item(id="1", text=forum.sentence("Muslims", "filth", "fete", 1)))).verdict
    assert (verdict.action, verdict.sample_rate) == ("review", 0.004) and len(verdict.votes) > 1
    assert main_recipe(settings_with(path, spot_check_rate=0)).task.sampling.rate == 0
