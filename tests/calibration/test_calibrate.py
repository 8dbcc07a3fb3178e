"""`calibrate`, and what `run` and `eval` make of its file."""

import json
from pathlib import Path
from random import Random

import pytest

from ooc_stream.cli.main import execute
from tests.calibration import forum
from tests.support.tools import need_module

ROWS = forum.comments(500)
CONFIG = f"""
[stages.predict]
classifier = "{forum.CLASSIFIER}"
[policy.categories.hate]
review = 0.5
remove = 0.8
"""
IN_FORCE = '[policy]\ncalibration = "rule.json"\n'


@pytest.fixture
def command(monkeypatch, capfd, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(forum, "asked", [])

    def run(name, *arguments, rows=ROWS, config=CONFIG):
        Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        Path("ooc.toml").write_text(config)
        return execute([name, "rows.jsonl", *arguments, "--config", "ooc.toml"]), *capfd.readouterr()

    return run


@pytest.fixture
def calibrate(command):
    def run(*arguments, **given):
        usual = "--out", "rule.json", "--cache", "kept.sqlite", "--encoder", "none"
        return command("calibrate", *usual, *arguments, **given)

    return run


@pytest.fixture
def verdicts(command):
    def run(texts, config=CONFIG):
        status, out, err = command("run", rows=[{"text": text} for text in texts], config=IN_FORCE + config)
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()]

    return run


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
    assert "<svg" in Path("report.html").read_text()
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


def test_no_score_is_paid_for_twice_unless_the_classifier_has_changed(calibrate, command, monkeypatch):
    calibrate()
    assert len(forum.asked) == len(set(forum.asked)) == 1001
    forum.asked.clear()
    status, out, _ = calibrate("--point", "1")
    assert status == 0 and "1 (taken)" in out and "█" in out and len(forum.asked) < 20
    monkeypatch.setattr(forum, "leniency", 1.0)
    status, _, err = command("run", config=IN_FORCE + CONFIG)
    assert status == 2 and "has changed since its calibration was fitted" in err
    assert "scored again" in calibrate(config=IN_FORCE + CONFIG)[2] and len(forum.asked) > 1000


def noisy(share):
    draws = Random(7)
    return [row | {"label": draws.choice(["toxic", "non-toxic"])} if draws.random() < share else row for row in ROWS]


def already_fair():
    return [row | {"groups": {"religion": ["sikh", "hindu"][number % 2]}} for number, row in enumerate(ROWS)]


@pytest.mark.parametrize(
    ("rows", "arguments", "words"),
    [
        (ROWS[:60], [], "too few labels"),
        ([row | {"groups": {"religion": "muslim"}} for row in ROWS], [], "no two groups"),
        (already_fair(), [], "no gain beyond noise"),
        (noisy(1), [], "no better than chance"),
        (noisy(0.3), ["--max-false-flags", "0.01"], "raise the cap"),
    ],
)
def test_it_says_why_it_writes_nothing_and_keeps_the_older_file(calibrate, rows, arguments, words):
    Path("rule.json").write_text("older")
    status, _, err = calibrate(*arguments, rows=rows)
    assert status == 2 and words in err and "nothing was written" in err
    assert Path("rule.json").read_text() == "older" and not list(Path().glob("*.partial"))


def test_a_cap_on_reviews_is_kept_on_rows_that_were_not_fitted(calibrate):
    given = {"rows": noisy(0.1), "config": CONFIG.replace("remove = 0.8", "")}
    free = json.loads(calibrate("--json", "--max-recall-fall", "0.5", **given)[1])["after"]["reviews"]
    status, out, _ = calibrate("--json", "--max-recall-fall", "0.5", "--max-reviews", "37%", **given)
    assert status == 0 and json.loads(out)["after"]["reviews"] <= 0.37 < free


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
