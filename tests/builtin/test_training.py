"""A few steps of training, from the public English encoder."""

from random import Random

import numpy as np
import pytest

from ooc_stream.mentions import LANGUAGES
from ooc_stream.predictors.builtin.network import Network as Exported
from tests.support.tools import need_module


@pytest.fixture(scope="module", autouse=True)
def torch():
    need_module("torch")
    import torch

    torch.set_num_threads(1)
    return torch


def test_a_pass_that_is_cut_off_ends_in_the_same_weights_and_the_product_runs_them(torch, tmp_path, monkeypatch):
    from training import fitting, recipes
    from training.export import export
    from training.rows import Row

    rows = [
        Row(f"{word} {'day ' * n}", "own", {"toxic": word == "idiot"}) for word in ("idiot", "fine") for n in range(4)
    ]
    recipe = recipes.ENGLISH._replace(rows=lambda *_: rows, passes=(fitting.Pass("short", 1e-3, 1e-3, padded=0),))
    monkeypatch.setattr(fitting, "_BATCH_ROWS", 3)
    for name in "whole", "cut":
        (tmp_path / name).mkdir()
    whole = recipe.trained(tmp_path, tmp_path / "whole")

    def stop(*_, **__):
        if (tmp_path / "cut/short.pt").exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as cut, pytest.raises(KeyboardInterrupt):
        cut.setattr(fitting, "_SAVE_SECONDS", -1)
        cut.setattr("builtins.print", stop)
        recipe.trained(tmp_path, tmp_path / "cut")
    assert torch.load(tmp_path / "cut/short.pt")["step"] == 1
    resumed = recipe.trained(tmp_path, tmp_path / "cut")
    assert all(map(torch.equal, whole.parameters(), resumed.parameters()))

    export(whole, file := tmp_path / "english.safetensors")
    ids = whole.tokenizer.encode("[group] people had a fine day").ids
    wanted = whole.state(torch.tensor([ids]), torch.ones(1, len(ids), dtype=torch.bool)).detach().numpy()
    assert np.corrcoef(Exported(file).states([ids])[0], wanted[0])[0, 1] > 0.98


def test_the_fairness_step_evens_out_a_group_that_is_flagged_more():
    from training import fairness
    from training.groups import GROUPS

    draws, count = np.random.default_rng(0), 6000
    group, hateful = draws.integers(len(GROUPS), size=count), draws.random(count) < 0.3
    groups = np.array([{GROUPS[at][0]: [GROUPS[at][1]]} for at in group])
    logits = 3.0 * hateful - 2 + 1.5 * (group == 2) + draws.normal(size=count)
    sample = fairness.Sample(np.eye(len(GROUPS))[group], logits, hateful, groups, np.zeros(count, bool))

    def gap(flags):
        return abs(flags[~hateful & (group == 2)].mean() - flags[~hateful & (group == 3)].mean())

    assert gap(logits >= 0) > 0.2 and gap(fairness.fit(sample, sample).logits(sample) >= 0) < 0.05


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_has_written_examples_of_self_harm_and_of_harmless_talk(language):
    from training import written

    examples = list(written.examples(language, 3, Random(0)))
    assert {"self_harm", "threat", "objecting", "harmless"} <= {kind for kind, _ in examples} <= set(written.KINDS)
    assert not [text for _, text in examples if set(text) & set("(){}|")]
