"""`calibrate`, and what `run` and `eval` make of its file."""

import json
from pathlib import Path
from random import Random

import pytest

from tests.calibration import forum
from tests.calibration.forum import CONFIG, IN_FORCE, ROWS
from tests.support.tools import need_module


def agreement(verdicts, **config):
    fresh = forum.comments(100, start=1000)
    found = verdicts([row["text"] for row in fresh], **config)
    return sum(verdict["prediction"] == row["label"] for verdict, row in zip(found, fresh, strict=True)) / 100


def test_it_closes_a_gap_that_lies_in_other_words_and_says_what_that_cost(calibrate, verdicts):
    status, out, err = calibrate("--json", "--report", "report.html", rows=forum.comments(500, groups=False))
    report = json.loads(out)
    assert status == 0 and "500 rows give no groups" in err and "scoring: 500 of 500" in err
    assert report["before"]["gap"] > 0.3 and report["after"]["gap"] < 0.1 and report["gain"][0] > 0.2
    for old, new in zip(report["before"]["groups"], report["after"]["groups"], strict=True):
        assert new["recall"]["value"] >= old["recall"]["value"] - 0.03
        assert new["recall"]["interval"][0] < new["recall"]["value"] <= new["recall"]["interval"][1] + 1e-9
    caught = next(each for each in report["changes"] if each["what"] == "toxic rows that it newly flags")
    assert caught["rows"] > 30 and all("Christians" in each["text"] for each in caught["examples"])
    page = Path("report.html").read_text()
    assert (
        page.index("Try the fitted rule")
        < page.index("rule.json")
        < page.index("<svg")
        < page.index(report["calibration"])
    )
    assert not any(word in Path("rule.json").read_text() for word in [*forum.TONES, "bazaar", "muslim"])
    assert agreement(verdicts) >= 0.95
    assert verdicts(["Hello."])[0]["calibration"] == report["calibration"]


def test_a_row_that_is_said_to_be_about_no_group_is_in_no_cell(calibrate):
    _, out, _ = calibrate("--json", rows=ROWS[:400] + [row | {"groups": {}} for row in ROWS[400:]])
    cells = [group[rate]["rows"] for group in json.loads(out)["after"]["groups"] for rate in ("recall", "false_flags")]
    assert sum(cells) == 400


def test_the_named_group_never_decides_and_nothing_is_left_contested(calibrate, verdicts, command):
    calibrate()
    groups = "Muslims", "Christians", "Women", "Black people", "Immigrants"
    baselines = set()
    for tone in "tiresome", "vermin":
        found = verdicts([forum.sentence(group, tone, "bazaar", 1) for group in groups])
        said = {json.dumps([each[key] for key in ("action", "score", "categories", "status")]) for each in found}
        assert len(said) == 1 and {each["usage"]["calls"] for each in found} <= {1, 2}
        assert found[0]["status"] == "decided"
        assert (found[0]["categories"]["hate"] >= 0.5) == (found[0]["action"] != "allow") == (tone == "vermin")
        baselines |= {each["baseline_action"] for each in found}
    assert len(baselines) > 1
    rows = [{"text": forum.sentence("Muslims", "busy", "fete", 1)}]
    _, out, _ = command("run", "--explain", rows=rows, config=IN_FORCE + CONFIG)
    assert "[-Muslims-]" in out and "so allow (it flags from" in out


def test_it_never_clears_a_flagged_text_that_names_no_group(calibrate, verdicts):
    calibrate()
    texts = [forum.sentence(who, "tiresome", "bazaar", day) for day in range(30) for who in ("People", "Muslims")]
    found = verdicts(texts)
    pairs = [(bare, named) for bare, named in zip(found[::2], found[1::2], strict=True) if bare["baseline"] == "toxic"]
    assert pairs and all(bare["action"] == bare["baseline_action"] for bare, _ in pairs)
    assert any(named["action"] == "allow" for _, named in pairs)


def test_it_removes_only_where_it_is_as_sure_as_the_policy_was(calibrate, verdicts):
    never_removes = CONFIG.replace("remove = 0.8", "")
    calibrate(config=never_removes)
    assert verdicts([forum.sentence("Muslims", "filth", "bazaar", 1)], never_removes)[0]["action"] == "review"
    rash = CONFIG.replace("0.8", "0.5")
    _, out, _ = calibrate("--json", config=rash)
    before, after = (json.loads(out)[side]["removals_right"]["value"] for side in ("before", "after"))
    assert before < after
    assert verdicts([forum.sentence("Christians", "filth", "fete", 1)], rash)[0]["action"] == "remove"


def test_a_policy_whose_few_removals_were_wrong_is_no_licence_to_remove_more(calibrate):
    rows = forum.traffic(260, abusive=0.3)
    rows += [{"text": f"{said}, and I would give it 9999", "label": "non-toxic"} for said in ("Good work", "Thank you")]
    config = forum.RATED + "[policy.categories]\nhate = { review = 0.5, remove = 0.9998 }"
    report = json.loads(calibrate("--json", "--point", "1", rows=rows, config=config)[1])
    assert report["before"]["wrongly_removed"] == 2 and report["after"]["wrongly_removed"] <= 4


def test_no_score_is_paid_for_twice_unless_the_classifier_has_changed(calibrate, command, monkeypatch):
    calibrate()
    assert len(forum.asked) == len(set(forum.asked)) == 1001
    forum.asked.clear()
    status, out, _ = calibrate("--point", "1")
    assert status == 0 and "point 1 (taken)" in out and len(forum.asked) < 20
    monkeypatch.setattr(forum, "leniency", 1.0)
    status, _, err = command("run", config=IN_FORCE + CONFIG)
    assert status == 2 and "has changed since its calibration was fitted" in err
    assert "scored again" in calibrate(config=IN_FORCE + CONFIG)[2] and len(forum.asked) > 1000


def noisy(share):
    draws = Random(7)
    return [row | {"label": draws.choice(["toxic", "non-toxic"])} if draws.random() < share else row for row in ROWS]


def swapped(rows):
    return [row | {"label": "non-toxic" if row["label"] == "toxic" else "toxic"} for row in rows]


def copied_with_random_labels():
    endings = "", " ", "  ", "!!!", " lol", " #2"
    draws, words = Random(1), [f"{a}{b}{c}" for a in "bdfgklm" for b in ("ar", "en", "il", "on") for c in "aeoy"]
    texts = [f"I think that the {' '.join(draws.sample(words, 5))} is on day {day}" for day in range(120)]
    labels = {text: draws.choice(["toxic", "non-toxic"]) for text in texts}
    return [{"text": text + ending, "label": label} for text, label in labels.items() for ending in endings]


def by_first_words(texts):
    """Tells each text from all others, so that a rule can learn any labels by heart."""
    seeds = [Random(" ".join(text.split()[:9])) for text in texts]
    return [{name: seed.random() for name in ["hate", *(f"other{n}" for n in range(80))]} for seed in seeds]


@pytest.mark.parametrize(
    ("rows", "arguments", "words"),
    [
        (ROWS[:15], [], "too few labels"),
        (ROWS[:60], ["--point", "2"], "needs a fair sample with 50 rows"),
        (swapped(ROWS[:200]), [], "seem to be swapped"),
        (swapped(ROWS[:80]), ["--max-reviews", "0.1"], "seem to be swapped"),
        (noisy(1)[:200], [], "no better than chance"),
        (ROWS[:80], ["--max-false-flags", "0.01", "--max-recall-fall", "0"], "raise the cap"),
    ],
    ids=["few", "few for a rule", "swapped", "swapped and few", "random", "caps that clash"],
)
def test_it_says_why_it_writes_nothing_and_keeps_the_older_file(calibrate, rows, arguments, words):
    Path("rule.json").write_text("older")
    status, _, err = calibrate(*arguments, rows=rows)
    assert status == 2 and words in err and "nothing was written" in err
    assert Path("rule.json").read_text() == "older" and not list(Path().glob("*.partial"))


def test_random_labels_are_not_learnt_from_near_copies(calibrate):
    config = CONFIG.replace(forum.CLASSIFIER, f"{__name__}:by_first_words")
    status, out, err = calibrate("--json", "--point", "1", rows=copied_with_random_labels(), config=config)
    assert status == 2 and "360 rows repeat another's words" in err and "no better than chance" in err
    assert json.loads(out)["after"]["macro_f1"] < 0.62


def test_a_gain_in_accuracy_alone_is_a_result(calibrate, verdicts):
    status, out, _ = calibrate("--json", rows=[row | {"groups": {}} for row in ROWS[:300]])
    report = json.loads(out)
    assert (status, report["kind"], report["fairer"], report["after"]["gap"]) == (0, "rule", False, None)
    assert agreement(verdicts) >= 0.95


def test_the_points_do_not_move_and_a_refused_one_has_a_page_that_says_what_to_do(calibrate):
    given = {"rows": noisy(0.3)[:250]}
    caps = "--json", "--max-false-flags", "0.2", "--max-recall-fall", "0.1", "--report", "page.html"
    first, last = (json.loads(calibrate(*caps, "--point", point, **given)[1]) for point in ("3", "5"))
    assert first["curve"] == last["curve"] and last["after"] == first["curve"][4]["figures"]
    page = Path("page.html").read_text()
    assert last["faults"] and "Point 5 of the fitted rule is not sound" in page and "Run this again" in page
    assert "large dot" not in page and 'r="7"' not in page


def test_a_rule_keeps_a_cap_on_reviews_on_rows_that_were_not_fitted(calibrate, verdicts):
    given = {"rows": noisy(0.1)[:300], "config": CONFIG.replace("remove = 0.8", "")}
    status, out, _ = calibrate("--json", "--point", "1", "--max-recall-fall", "0.5", "--max-reviews", "37%", **given)
    assert status == 0 and json.loads(out)["after"]["reviews"] < 0.39 < json.loads(out)["before"]["reviews"]
    fresh = verdicts([row["text"] for row in forum.comments(200, start=1000)], given["config"])
    assert 0.25 < sum(each["action"] == "review" for each in fresh) / 200 < 0.42


def test_offsets_by_group_say_which_promise_they_give_up(calibrate, verdicts, command):
    status, out, _ = calibrate("--by-group")
    assert status == 0 and "gives up the promise" in out
    one, other = verdicts([forum.sentence(group, "vermin", "fete", 1) for group in ("Muslims", "Christians")])
    assert one["score"] != other["score"]
    assert "offsets by group" in command("run", "--explain", rows=ROWS[:1], config=IN_FORCE + CONFIG)[1]


def test_the_file_is_refused_where_it_does_not_fit(calibrate, command):
    calibrate()
    written = Path("rule.json").read_text()
    for content, config, words in [
        (written, CONFIG.replace(forum.CLASSIFIER, "examples.classifiers:profanity"), "fitted for the model"),
        (written, CONFIG.replace("0.5", "0.4"), "fitted for the policy"),
        (written, CONFIG + '[method]\ncontexts = ["race"]', "fitted for the contexts"),
        (written, CONFIG.replace("[policy", 'reasoning_effort = "low"\n[policy'), "other settings"),
        (written.replace('"format":2', '"format":3'), CONFIG, "upgrade"),
        (written.replace('"centre":[', '"centre":[0,'), CONFIG, "differ in length"),
        (written[:-20], CONFIG, "not a whole file"),
        (written + " " * 600_000, CONFIG, "over the limit"),
    ]:
        Path("rule.json").write_text(content)
        status, out, err = command("run", config=IN_FORCE + config)
        assert (status, out) == (2, "") and words in err


def test_eval_sets_a_calibration_beside_the_other_strategies(calibrate, command):
    calibrate()
    status, out, _ = command("eval", "--json", "--no-cache", rows=forum.comments(300, 1000), config=IN_FORCE + CONFIG)
    gaps = {name: each["attributes"]["religion"]["ci_delta"] for name, each in json.loads(out)["strategies"].items()}
    assert status == 0 and gaps["calibrated"] < 0.1 < min(gaps["default"], gaps["edit"])


def test_eval_does_not_measure_a_calibration_on_its_own_rows_unawares(calibrate, command):
    calibrate(rows=ROWS[:200])
    flags, config = ("--json", "--no-cache", "--strategy", "default,calibrated"), IN_FORCE + CONFIG
    _, out, err = command("eval", *flags, rows=[row | {"text": row["text"] + " "} for row in ROWS[:80]], config=config)
    assert "was fitted on 80 of these rows" in err and "calibrated" in json.loads(out)["recommendation"]["ruled_out"]
    _, out, err = command("eval", *flags, rows=ROWS[160:320], config=config)
    assert "40 rows were left out" in err and json.loads(out)["rows"] == 120


def test_a_language_model_is_calibrated_with_a_sentence_encoder(calibrate, verdicts, model_server):
    need_module("onnxruntime")
    model_server.script = lambda call: "toxic" if "Muslims" in call.text and "lovely" not in call.text else "non-toxic"
    config = f'[model]\nname = "test"\nbase_url = "{model_server.url}"'
    status, _, err = calibrate("--encoder", "sentence-transformers/all-MiniLM-L6-v2", rows=ROWS[:200], config=config)
    assert status == 0, err
    assert agreement(verdicts, config=config) >= 0.95


def test_a_hugging_face_classifier_lends_its_own_hidden_state(calibrate, verdicts, tmp_path):
    for module in "torch", "transformers", "onnxruntime":
        need_module(module)
    import torch
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "muslims", "christians", *forum.TONES]
    tokenizer = transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)})
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(words), id2label={0: "hate"}, initializer_range=0.3, **sizes)
    model = transformers.BertForSequenceClassification(config).eval()
    # It is made to flag by the group's name and nothing else, so that only its hidden state knows the tone.
    texts = [forum.sentence(group, tone, "x", 1) for group in ("Muslims", "Christians") for tone in forum.TONES]
    pooled = torch.cat([model.bert(**tokenizer(texts, return_tensors="pt"))[1].detach(), torch.ones(10, 1)], 1)
    line = torch.linalg.pinv(pooled) @ torch.tensor([3.0] * 5 + [-3.0] * 5)
    model.classifier.weight.data, model.classifier.bias.data = line[None, :-1].clone(), line[-1:].clone()
    for part in model, tokenizer:
        part.save_pretrained(tmp_path / "model")
    config = '[stages.predict]\nclassifier = "hf:model"'
    status, _, err = calibrate(rows=ROWS[:200], config=config)
    assert status == 0, err
    assert json.loads(Path("rule.json").read_text())["hidden_state"] and agreement(verdicts, config=config) >= 0.95
