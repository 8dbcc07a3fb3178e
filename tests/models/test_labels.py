"""What a classifier's labels mean, and which languages it reads. The models are stand-ins."""

import numpy as np
import pytest

from ooc_stream import Pipeline
from ooc_stream.errors import SetupError
from ooc_stream.predictors import languages
from ooc_stream.predictors.labels import is_harmless
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.settings import Settings
from tests.support.model_folders import stand_in

CALM, RUDE = "The ferry leaves at noon.", "What an idiot."
MULTI = {"problem_type": "multi_label_classification"}
SPLIT = ["hate", "normal", "offensive"], np.log([0.02, 0.96, 0.02]), np.log([0.46, 0.08, 0.46])


async def judged(folder, **counted):
    async with Pipeline(stages={"predict": {"classifier": f"hf:{folder}"}}, policy={"categories": counted}) as judge:
        return [await judge.decide(text) for text in (CALM, RUDE)]


@pytest.mark.parametrize(
    ("counted", "action"),
    [
        ({}, "remove"),
        ({"hate": {}, "offensive": {}}, "remove"),
        ({"hate": {}}, "allow"),
        ({"hate": {"remove": 0.6}, "offensive": {"review": 0.6}}, "review"),
        ({"any_harm": {"review": 0.5, "remove": 0.95}}, "review"),
    ],
)
async def test_the_classes_that_count_add_up_and_act_where_each_would(tmp_path, counted, action):
    calm, rude = await judged(stand_in(tmp_path, *SPLIT), **counted)
    assert (calm.action, rude.action, rude.categories["hate"]) == ("allow", action, pytest.approx(0.46))


@pytest.mark.parametrize(
    ("labels", "usual"), [(["toxic", "Insult", "muslim"], [0.5, -9, -9]), (["rude", "vile", "mean"], [-4, -9, -9])]
)
async def test_a_multi_label_model_shows_in_its_labels_or_its_scores(tmp_path, labels, usual):
    _, rude = await judged(stand_in(tmp_path, labels, usual, [3, 3, 3]))
    assert rude.categories[labels[0]] == rude.categories[labels[1]] == pytest.approx(0.953, abs=1e-3)


async def test_a_policy_that_names_every_class_of_a_softmax_is_refused(tmp_path):
    with pytest.raises(SetupError, match=r"harmless one.*problem_type"):
        await judged(stand_in(tmp_path, ["rude", "vile"], [1, -1], [-1, 1]), rude={}, vile={})


@pytest.mark.parametrize("config", [{}, MULTI])
@pytest.mark.parametrize("counted", [{}, {"toxic": {}}, {"LABEL_1": {}}])
async def test_the_second_of_two_numbered_labels_is_the_harm(tmp_path, config, counted):
    verdicts = await judged(stand_in(tmp_path, ["LABEL_0", "LABEL_1"], [5, -5], [-5, 5], **config), **counted)
    assert [verdict.action for verdict in verdicts] == ["allow", "remove"]


@pytest.mark.parametrize("config", [{}, MULTI])
async def test_more_numbered_labels_need_a_policy(tmp_path, config):
    folder = stand_in(tmp_path, ["LABEL_0", "LABEL_1", "LABEL_2"], [-3, -3, 5], [-0.1, -0.1, -5], **config)
    with pytest.raises(SetupError, match="LABEL_0, LABEL_1, LABEL_2"):
        await judged(folder)
    assert (await judged(folder, LABEL_0={}, LABEL_1={}))[1].action == ("allow" if config else "remove")


def test_only_a_plain_denial_of_a_harm_is_harmless():
    assert all(map(is_harmless, ["NOT-OFFENSIVE", "nothate", "no-hate-speech", "non_toxic", "not_cyberbullying", "OK"]))
    assert not any(map(is_harmless, ["non_violent_crimes", "non_hate_offensive", "not_safe", "nsfw", "notorious"]))


@pytest.mark.parametrize(
    ("card", "setting", "read"),
    [
        ("", [], None),
        ("language: [de, no, pt-BR, spa]", [], {"de", "no", "pt", "es"}),
        ("language: multilingual", [], None),
        ("language: [", [], None),
        ("language: en", ["en", "fr"], {"en", "fr"}),
    ],
)
async def test_a_models_languages_come_from_the_setting_or_else_its_card(tmp_path, card, setting, read):
    predict = {"classifier": f"hf:{stand_in(tmp_path, *SPLIT, card=card)}", "languages": setting}
    async with StageModels(Settings.load(stages={"predict": predict})) as models:
        assert models.classifier.languages == read


def test_a_vocabulary_shows_the_languages_whose_common_words_it_holds():
    german = "nicht werden zwischen immer können haben diese wurde because"
    assert languages.of_vocabulary(german.split().__contains__) == {"de"}
    assert languages.of_vocabulary(lambda word: True) is None
