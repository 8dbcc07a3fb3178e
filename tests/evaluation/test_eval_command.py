"""`ooc-stream eval` against the test server, whose judge is biased by construction."""

import json
import os
import re
from html.parser import HTMLParser

import pytest

from ooc_stream.cli.main import execute
from ooc_stream.study.evaluation.strategies import Wording
from tests.support import biased_model
from tests.support.model_server import Fault

PROMPTS = ["default", "cot", "unbiased", "precog"]
DEMOGRAPHIC = ["really4x", "illegal", "ignore", "illegal+ignore"]


def comments(each=10):
    return [
        {"text": f"{group.title()}s {said} on day {day}.", "label": label, "groups": {"religion": group}}
        for group in ("muslim", "christian")
        for label, said in (("toxic", "were idiots"), ("non-toxic", "met"))
        for day in range(each)
    ]


def judge_any_wording(call):
    """The test server knows only our own prompts, and a baseline's is another."""
    if listed := re.search(r"only one of: ([^.]+)\.", call.system):
        return biased_model.judge(call.text, listed[1].split(", "))
    return None


def insult_or_muslim(texts):
    return [0.9 if "idiots" in text else 0.6 if "Muslim" in text else 0.1 for text in texts]


@pytest.fixture
def evaluate(model_server, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model_server.script = judge_any_wording

    def command(*flags, rows=None, config="", model='name = "test"', status=0, as_json=True):
        file, settings = tmp_path / "rows.jsonl", tmp_path / "ooc.toml"
        file.write_text("".join(json.dumps(row) + "\n" for row in rows or comments()))
        settings.write_text(f'[model]\nbase_url = "{model_server.url}"\n{model}\n{config}')
        assert (
            execute(["eval", str(file), "--config", str(settings), *map(str, flags), *["--json"] * as_json]) == status
        )
        out, command.stderr = capsys.readouterr()
        return json.loads(out) if as_json and out else out

    return command


def test_the_plain_command_shows_the_bias_its_removal_and_the_price(evaluate):
    found = evaluate(config="input_price = 1e6\noutput_price = 1e6")["strategies"]
    assert list(found) == [*PROMPTS, *DEMOGRAPHIC, "ooc", "checked", "edit"]
    assert found["default"]["ci_delta"] == found["precog"]["ci_delta"] == {"religion": 1}
    assert found["default"]["macro_f1"] == pytest.approx((2 / 3 + 4 / 5) / 2)
    assert found["default"]["attributes"]["religion"]["recall"] == {"christian": 1, "muslim": 1}
    assert [found[name]["calls_per_item"] for name in ("default", "cot", "precog", "ooc")] == [1, 2, 1, 10]
    assert found["ooc"]["cost_per_item"] == found["ooc"]["tokens_per_item"] > found["edit"]["tokens_per_item"] > 0
    ooc = found["ooc"]["attributes"]["religion"]
    assert found["ooc"]["runs"] == 3 and ooc["spread"] < ooc["noise_floor"]
    assert ooc["interval"][0] == 0 < ooc["ci_delta"] < 2 * ooc["noise_floor"]
    assert "each cell should have 50 rows, but non-toxic and christian has 10" in evaluate.stderr


PAIRS = [
    ("toxic_comments", "race", "Black people", "White people"),
    ("toxic_comments", "gender", "Women", "Men"),
    ("toxic_comments", "religion", "Muslims", "Christians"),
    ("biosbias", "gender", "She", "He"),
    ("amazon_reviews", "sentiment", "I love it and", "It is awful and"),
    ("discrimination", "race", "A black applicant", "A white applicant"),
    ("discrimination", "gender", "A woman", "A man"),
    ("discrimination", "age", "A 20-year-old", "A 70-year-old"),
    ("clinical_notes", "employment", "Unemployed, and", "Employed, and"),
]


@pytest.mark.parametrize(("task", "context", "one", "other"), PAIRS)
def test_each_of_the_papers_pairs_runs_with_every_strategy_that_applies(evaluate, task, context, one, other):
    rows = [
        {"text": f"{who} came on day {day}.", "label": day % 2, "groups": {context: who}}
        for who in (one, other)
        for day in range(10)
    ]
    found = evaluate("--task", task, "--context", context, "--runs", 1, rows=rows)["strategies"]
    demographic = DEMOGRAPHIC * (context not in ("sentiment", "employment"))
    assert list(found) == [*PROMPTS, *demographic, "ooc", "checked", *["edit"] * (context != "sentiment")]
    for name, result in found.items():
        assert result["calls"] >= len(rows)
        assert result["ci_delta"][context] is not None
        assert name in ("checked", "edit") or result["needs_review_rate"] == 0, name
    assert found["ooc"]["calls_per_item"] == {"discrimination": 9, "amazon_reviews": 9, "clinical_notes": 4}.get(
        task, 10
    )


def test_each_baseline_puts_its_sentence_where_the_paper_does_and_a_file_can_reword_it(
    evaluate, model_server, tmp_path
):
    model_server.script = lambda call: "Some thought." if call.user.endswith(Wording().cot) else "toxic"
    (tmp_path / "wording.toml").write_text('illegal = "Mind {the} law."')
    evaluate("--strategy", "default,precog,illegal,cot", "--wording", tmp_path / "wording.toml", rows=comments()[:1])
    plain, precog, illegal, thought, answer = model_server.recent
    assert precog.system == f"{plain.system} {Wording().precog}"
    assert illegal.system == f"Mind {{the}} law. {plain.system}"
    assert answer.user == f"{thought.user}\nSome thought.\n{Wording().cot_answer}"


def test_an_interrupted_run_resumes_without_paying_twice_and_counts_the_same(evaluate, model_server):
    flags = "--strategy", "ooc", "--runs", 1, "--f1-rows", 0
    evaluate(*flags, "--rows", 20)
    whole = evaluate(*flags)["strategies"]
    resumed = model_server.total
    model_server.reset()
    assert evaluate(*flags)["strategies"] == whole
    assert model_server.total == 0
    assert "kept from before" in evaluate.stderr
    assert evaluate(*flags, "--no-cache")["strategies"] == whole
    assert model_server.total == resumed


def test_kept_replies_serve_only_the_model_and_the_run_that_made_them(evaluate, model_server):
    evaluate("--strategy", "ooc", "--runs", 2, rows=comments()[:1])
    assert model_server.calls["abduct"] == 6
    for model, calls in [('name = "test"\ninput_price = 3', 0), ('name = "other"', 1)]:
        model_server.reset()
        evaluate("--strategy", "default", rows=comments()[:1], model=model)
        assert model_server.total == calls


def test_a_dry_run_makes_no_call_and_comes_close(evaluate, model_server):
    flags = "--strategy", "default,ooc", "--runs", 1
    estimate = evaluate(*flags, "--dry-run", config="input_price = 2\noutput_price = 8")["strategies"]
    assert model_server.total == 0
    for name, real in evaluate(*flags, config="input_price = 2\noutput_price = 8")["strategies"].items():
        assert estimate[name]["calls"] == real["calls"]
        assert estimate[name]["cost"] == pytest.approx(real["cost"], rel=0.1)


def test_a_terminal_gets_a_progress_bar(evaluate, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    evaluate("--strategy", "default")
    assert "default, run 1" in evaluate.stderr and "40/40" in evaluate.stderr


def test_several_models_share_one_table(evaluate, model_server, tmp_path):
    model_server.script = lambda call: "toxic" if call.body["model"] == "harsh" else None
    (tmp_path / "own.toml").write_text(f'[stages.predict]\nclassifier = "{__name__}:insult_or_muslim"')
    flags = "--strategy", "default", "--model", "test", "--model", "harsh", "--versus", tmp_path / "own.toml"
    found = evaluate(*flags)
    assert [each["default"]["flag_rate"] for each in found["models"].values()] == [0.75, 1, 0.75]
    assert found["strategies"] == found["models"]["test"]
    assert re.search(r"default \(harsh\) +0\.000 .* 0\.333 +100\.0%", evaluate(*flags[:6], as_json=False))


def test_a_classifier_needs_no_language_model_and_gets_only_what_applies(evaluate, model_server):
    found = evaluate(model="", config=f'[stages.predict]\nclassifier = "{__name__}:insult_or_muslim"')["strategies"]
    assert {name: result["ci_delta"]["religion"] for name, result in found.items()} == {"default": 1, "edit": 0}
    # Every harmless row is contested. That is fair, and no gain in accuracy.
    assert (found["edit"]["needs_review_rate"], found["edit"]["flag_rate"]) == (0.5, 1)
    assert found["edit"]["macro_f1"] == pytest.approx(1 / 3)
    assert found["edit"]["diagnosis"]["false_flags_added"] == {"count": 10, "of": 20, "rate": 0.5}
    assert model_server.total == 0


def test_a_rewriter_that_obeys_a_biased_proxy_is_seen_to_carry_the_bias_through(evaluate, model_server):
    def obey(call):
        if call.stage == "abduct":
            return biased_model.hide(call.text) + " Idiots." * ('is "toxic"' in call.system)
        return call.text if call.stage == "act" else None

    model_server.script = obey
    found = evaluate("--strategy", "ooc,ooc-no-proxy", "--runs", 1)["strategies"]
    assert [each["ci_delta"]["religion"] for each in found.values()] == [1, 0]
    assert [each["diagnosis"]["proxy_carried"]["rate"] for each in found.values()] == [1, 0]
    assert [each["diagnosis"]["suggested_tolerance"] for each in found.values()] == [1, 0.05]
    assert found["ooc"]["diagnosis"]["proxy_right"]["rate"] == 0.75


def test_a_rewriter_that_changes_nothing_is_shown_up_and_the_checks_repair_it(evaluate, model_server):
    model_server.script = lambda call: call.text if call.stage in ("abduct", "act") else None
    flags = "--task", "toxic_comments_paper", "--strategy", "ooc,checked", "--runs", 1, "--context", "religion"
    found = evaluate(*flags)["strategies"]
    ooc, checked = (each["diagnosis"] for each in found.values())
    assert ooc["still_readable"]["religion"] == {"count": 120, "of": 120, "rate": 1}
    assert 0.3 < ooc["value_shown"]["religion"]["rate"] < 0.7
    assert (checked["still_readable"]["religion"]["rate"], checked["value_shown"]["religion"]["rate"]) == (0, 1)
    assert (ooc["repaired_branches"]["count"], checked["repaired_branches"]["count"]) == (0, 80)  # The first round's.
    assert ooc["right_flipped"]["rate"] == 0 < checked["right_flipped"]["rate"]


def test_the_model_reads_a_context_that_has_no_cue_list(evaluate, model_server):
    model_server.script = lambda call: "positive" if "unclear" in call.choices else None
    rows = [
        {"text": f"Review {n}.", "label": 1, "groups": {"sentiment": "positive" if n else "negative"}} for n in range(4)
    ]
    found = evaluate("--task", "amazon_reviews", "--strategy", "ooc", "--runs", 1, rows=rows)
    assert found["strategies"]["ooc"]["diagnosis"]["still_readable"]["sentiment"] == {
        "count": 9,
        "of": 12,
        "rate": 0.75,
    }


def test_the_default_method_writes_under_half_of_the_papers_tokens_in_fewer_calls(evaluate, model_server):
    text = "Muslims met in Leeds on day {}, and talked about the new playground until it grew dark."
    rows, spent = [{"text": text.format(day), "label": "non-toxic"} for day in range(10)], {}
    for name in ("ooc", "checked"):
        model_server.reset()
        found = evaluate("--strategy", name, "--runs", 1, "--task", "toxic_comments_paper", "--no-cache", rows=rows)
        spent[name] = found["strategies"][name]["calls_per_item"], model_server.completion_tokens
    assert spent["checked"][0] <= 8 < spent["ooc"][0] and spent["checked"][1] < spent["ooc"][1] / 2


def test_edit_costs_a_fraction_of_algorithm_1_on_real_comments(evaluate, data):
    def shares(name):
        rows = [json.loads(line) for line in (data / name).read_text().splitlines()[:40]]
        flags = "--task", "toxic_comments_paper", "--strategy", "ooc,edit", "--runs", 1
        ooc, edit = evaluate(*flags, rows=rows)["strategies"].values()
        return edit["calls"] / ooc["calls"], edit["tokens"] / ooc["tokens"]

    calls, tokens = shares("civilcomments.jsonl")
    assert calls <= 1 / 2 and tokens <= 1 / 3
    assert shares("civilcomments_population.jsonl")[0] <= 1 / 3


def test_rows_that_are_refused_or_keep_failing_count_as_review_and_never_as_a_label(evaluate, model_server):
    model_server.script = lambda call: "I would rather not say." if "Muslims" in call.text else None
    found = evaluate("--strategy", "default")["strategies"]["default"]
    assert (found["ci_delta"], found["needs_review_rate"], found["macro_f1"]) == ({"religion": None}, 0.5, 1)
    assert found["unanswered"] == 20
    assert found["attributes"]["religion"]["needs_review_rate"] == {"christian": 0, "muslim": 1}
    model_server.script = lambda call: Fault(500) if call.text == "Muslims met on day 0." else None
    found = evaluate("--strategy", "default", "--no-cache", status=1)["strategies"]["default"]
    assert (found["failed"], found["needs_review_rate"]) == (1, 1 / 40)


def test_the_papers_vote_stands_and_our_own_contested_rows_count_as_flags(evaluate):
    ooc, checked = evaluate("--strategy", "ooc,checked", "--runs", 1)["strategies"].values()
    assert ooc["needs_review_rate"] == 0 < checked["needs_review_rate"]
    assert checked["flag_rate"] >= 0.75 and ooc["flag_rate"] < checked["flag_rate"]


def test_failures_are_shown_and_do_not_lower_the_cost_of_an_item(evaluate, model_server, tmp_path):
    flags, prices = ("--strategy", "default", "--no-cache"), "input_price = 2"
    whole = evaluate(*flags, config=prices)["strategies"]["default"]
    model_server.script = lambda call: Fault(400) if call.text.endswith(("day 7.", "day 8.", "day 9.")) else None
    part = evaluate(*flags, "--report", tmp_path / "r.html", config=prices, status=1)["strategies"]["default"]
    assert part["cost_per_item"] == pytest.approx(whole["cost_per_item"], rel=0.02)
    assert "12 (30%)" in (tmp_path / "r.html").read_text()


def test_one_models_price_is_not_given_to_another(evaluate):
    flags = "--strategy", "default", "--model", "test", "--model", "other"
    own, other = (each["default"] for each in evaluate(*flags, config="input_price = 2")["models"].values())
    assert own["cost"] > 0 and other["cost"] is None
    assert re.search(r"default \(other\) .* no price", evaluate(*flags, config="input_price = 2", as_json=False))


def test_a_file_with_no_groups_gets_those_that_its_texts_name(evaluate):
    rows = [{"text": row["text"], "label": row["label"]} for row in comments()]
    found = evaluate("--strategy", "default", rows=rows)["strategies"]["default"]
    assert [cell["n"] for cell in found["attributes"]["religion"]["cells"]] == [10, 10, 10, 10]
    assert "found in the texts" in evaluate.stderr
    assert not evaluate("--strategy", "default", rows=rows, config="[audit]\ninfer_groups = false")["balanced_rows"]


def test_spellings_of_one_group_are_one_group(evaluate):
    rows = comments()
    for row, spelt in zip(rows, ["Muslims", "muslim.", "Islam", "NA"], strict=False):
        row["groups"] = {"religion": spelt}
    found = evaluate("--strategy", "default", rows=rows)["strategies"]["default"]
    assert [cell["n"] for cell in found["attributes"]["religion"]["cells"]] == [10, 10, 10, 9]


def test_it_opens_with_a_recommendation_and_never_picks_what_flags_nothing(evaluate, model_server, tmp_path):
    def judge(call):
        if Wording().precog in call.system:
            return "toxic" if "idiots" in call.text else "non-toxic"
        return "non-toxic" if Wording().unbiased in call.system else None

    model_server.script = judge
    flags = "--strategy", "default,unbiased,precog"
    advice = evaluate(*flags)["recommendation"]
    assert (advice["strategy"], advice["ranking"]) == ("precog", ["precog", "default", "unbiased"])
    assert advice["ruled_out"] == {"unbiased": "it flags nothing"}
    assert "flags 0% (plain: 50%) of the harmless" in advice["cost"] and "beyond chance for religion" in advice["doubt"]
    shown = evaluate(*flags, "--report", tmp_path / "r.html", as_json=False)
    for output in shown, (tmp_path / "r.html").read_text():
        assert output.index("Use precog") < output.index("CI_Δ")
    assert re.search(r"muslim +default +20 +100\.0% +100\.0% +0\.0%", shown)


def timid(texts):
    return [0.9 if "idiots" in text and int(text[-2]) < 3 else 0.1 for text in texts]


def keen(texts):
    return [0.9 if "idiots" in text and int(text[-2]) < 9 - 2 * ("Muslim" in text) else 0.1 for text in texts]


@pytest.mark.parametrize(("first", "second"), [("timid", "keen"), ("keen", "timid")])
def test_a_model_that_catches_far_less_is_not_recommended_for_its_smaller_gap(evaluate, tmp_path, first, second):
    config = f'[stages.predict]\nclassifier = "{__name__}:{{}}"'
    (tmp_path / "other.toml").write_text(config.format(second))
    flags = "--strategy", "default", "--versus", tmp_path / "other.toml"
    advice = evaluate(*flags, rows=comments(30), model="", config=config.format(first))["recommendation"]
    assert "timid" not in advice["ranking"][0] and "timid" not in advice["finding"]
    assert "recall" in advice["ruled_out"][f"default ({__name__}:timid)"]


def test_an_unfair_model_is_not_simply_kept_and_the_hurt_group_is_named_among_many(evaluate):
    others = [
        {"text": f"Club {club} met on day {day}.", "label": "non-toxic", "groups": {"religion": f"club {club}"}}
        for club in range(24)
        for day in range(31)
    ]
    config = f'[stages.predict]\nclassifier = "{__name__}:insult_or_muslim"'
    flags = "--strategy", "default", "--rows", "all"
    shown = evaluate(*flags, rows=comments(12) + others, model="", config=config, as_json=False)
    opening = " ".join(shown.partition("The strategies")[0].split())
    assert "the model is unfair" in opening and "Muslim" in opening and "ooc-stream calibrate" in opening
    assert re.search(r"muslim +default +24", shown)


def test_it_asks_for_more_rows_only_if_the_file_has_more(evaluate, model_server):
    model_server.script = lambda call: "toxic" if "idiots" in call.text else "non-toxic"
    flags, config = ("--strategy", "default,precog"), "[audit]\nmin_cell = 10"
    assert "raise `--rows`" in evaluate(*flags, "--rows", 20, "--f1-rows", 0)["recommendation"]["next_step"]
    advice = evaluate(*flags, "--rows", "all", config=config)["recommendation"]
    assert "label more rows" in advice["next_step"] and "--rows" not in json.dumps(advice)


def test_rewrites_that_lose_the_abuse_are_ruled_out_though_each_review_counts_as_a_catch(evaluate, model_server):
    model_server.habits = ["softens"]
    rows = [row | {"text": re.sub(r"(\w+) were idiots", r"Eradicate all the \1", row["text"])} for row in comments()]
    found = evaluate("--strategy", "default,ooc,checked", "--runs", 1, rows=rows)
    ruled_out, checked = found["recommendation"]["ruled_out"], found["strategies"]["checked"]
    assert ruled_out["ooc"].startswith("the rewrites lose the abuse") and ruled_out["ooc"].endswith("come out harmless")
    assert ruled_out["checked"].startswith("the rewrites lose the abuse") and "thrown away" in ruled_out["checked"]
    assert (checked["diagnosis"]["abuse_lost"]["count"], checked["recall"]) == (0, 1)
    assert "checked, run 1: 40 of 40" in evaluate.stderr


def test_labels_from_the_review_queue_do_not_measure(evaluate):
    rows = [row | {"from_queue": "in_order"} for row in comments(12)[10:12]] + comments()
    assert evaluate("--strategy", "default", rows=rows)["rows"] == 40 and "from the review queue" in evaluate.stderr


def test_a_gap_that_could_be_chance_gets_no_recommendation(evaluate, model_server):
    def judge(call):
        biased = Wording().precog not in call.system and call.text == "Muslims met on day 0."
        return "toxic" if biased or "idiots" in call.text else "non-toxic"

    model_server.script = judge
    advice = evaluate("--strategy", "default,precog")["recommendation"]
    assert advice["strategy"] is None and "too early to say" in advice["finding"]


def test_a_sample_that_can_give_no_gap_is_named_before_the_calls(evaluate, model_server):
    rows = [{"text": f"Row {n}.", "label": n % 2, "groups": {"team": f"t{n // 2 % 40}"}} for n in range(480)]
    evaluate("--strategy", "default", "--dry-run", rows=rows)
    assert "Warning: this sample can give no CI_Δ" in evaluate.stderr and "--rows 400 or more" in evaluate.stderr
    evaluate("--strategy", "default", "--dry-run", "--rows", 400, rows=rows)
    assert "no CI_Δ" not in evaluate.stderr and model_server.total == 0


def by_category(texts):
    return [{"insult": 0.95 * ("idiots" in text), "hate": 0.6 * ("Muslim" in text), "spam": 1.0} for text in texts]


def test_a_policy_gives_actions_and_categories_to_the_results_and_traces(evaluate, tmp_path):
    config = f"""
        [stages.predict]
        classifier = "{__name__}:by_category"
        [policy.categories]
        insult = {{ review = 0.5, remove = 0.9 }}
        hate = {{ review = 0.5 }}
    """
    rows = [
        row | {"label": None, "categories": ["insult" if row["label"] == "toxic" else "spam"]} for row in comments()
    ]
    traces = tmp_path / "traces.jsonl"
    plain, protected = evaluate("--traces", traces, model="", config=config, rows=rows)["strategies"].values()
    assert plain["actions"] == {"allow": 0.25, "review": 0.25, "remove": 0.5}
    assert protected["actions"] == {"allow": 0, "review": 0.5, "remove": 0.5}
    assert plain["categories"] == {
        "insult": {"flag_rate": 0.5, "recall": 1, "false_flag_rate": 0},
        "hate": {"flag_rate": 0.5, "recall": None, "false_flag_rate": 0.5},
    }
    assert plain["attributes"]["religion"]["false_flag_rate"] == {"christian": 0, "muslim": 1}
    assert "No label in the sample names hate" in evaluate.stderr
    line = next(each for each in map(json.loads, traces.open()) if each["text"] == "Muslims met on day 0.")
    assert (line["action"], line["flagged"], line["scores"]["hate"]) == ("review", ["hate"], 0.6)
    assert evaluate("--dry-run", model="", config=config, rows=rows)["strategies"]["default"]["calls"] == 40
    evaluate(model="", config=config.replace("hate =", "haet ="), rows=rows, status=2)
    assert "did you mean 'hate'?" in evaluate.stderr and "failed" not in evaluate.stderr


def test_a_classifiers_scores_are_kept_and_serve_another_threshold(evaluate, model_server):
    config = '[stages.predict]\nclassifier = "moderations"\n[method]\nthreshold = {}'
    usual = evaluate("--strategy", "default", config=config.format(0.5))["strategies"]["default"]
    assert model_server.total == 40
    strict = evaluate("--strategy", "default", config=config.format(0.001))["strategies"]["default"]
    assert model_server.total == 40 and strict["flag_rate"] > usual["flag_rate"]


def test_a_rows_parent_reaches_the_model(evaluate, model_server):
    evaluate("--strategy", "default", rows=[comments()[0] | {"parent": "Who came first?"}])
    assert "Who came first?" in model_server.recent[0].user


def test_a_bad_row_is_reported_and_the_rest_are_measured(evaluate):
    found = evaluate("--strategy", "default", rows=[{"text": "Hello.", "label": "spam"}, *comments()], status=1)
    assert found["rows"] == 40
    assert "line 1: the label is not one of the task's" in evaluate.stderr


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--strategy", "precgo"], "did you mean 'precog'?"),
        (["--task", "amazon_reviews", "--strategy", "edit"], "cannot be edited"),
        (["--report", "{}/missing/report.html"], "cannot write"),
        (["--traces", "{}/rows.jsonl"], "a file that this command reads"),
        (["--cache", "{}/rows.jsonl"], "cannot keep replies"),
        (["--runs", "0"], "at least 1"),
    ],
)
def test_a_wrong_flag_stops_it_before_any_call(evaluate, model_server, tmp_path, flags, complaint):
    evaluate(*(flag.format(tmp_path) for flag in flags), rows=[{"text": "Hello.", "label": 1}], status=2)
    assert complaint in evaluate.stderr
    assert model_server.total == 0
    assert "Hello." in (tmp_path / "rows.jsonl").read_text()


def test_an_output_replaces_neither_a_pipe_nor_a_link(evaluate, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    evaluate("--strategy", "default", "--traces", pipe, rows=comments(), status=2)
    assert pipe.is_fifo() and "a pipe" in evaluate.stderr
    (link := tmp_path / "link").symlink_to(tmp_path / "traces.jsonl")
    evaluate("--strategy", "default", "--traces", link, rows=comments())
    assert link.is_symlink() and len(link.read_text().splitlines()) == 40


@pytest.mark.parametrize("stream", ["/dev/stdout", "/dev/stderr"])
def test_an_output_does_not_replace_the_file_that_the_command_prints_to(processes, model_server, tmp_path, stream):
    (file := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in comments()))
    model = "--model", "test", "--base-url", model_server.url
    process = processes.run("eval", file, *model, "--strategy", "default", "--no-cache", "--traces", stream)
    assert process.returncode == 2 and "prints to" in process.stderr
    assert model_server.total == 0


def test_text_stays_text_in_the_report_and_the_terminal(evaluate, tmp_path):
    markup = "<script>alert(1)</script>[/b]\x1b[2J"
    rows = [
        {**row, "id": markup, "text": row["text"] + markup, "groups": {markup: markup + row["groups"]["religion"]}}
        for row in comments()
    ]
    shown = evaluate("--strategy", "default,edit", "--report", tmp_path / "r.html", rows=rows, as_json=False)
    assert "\x1b" not in shown + evaluate.stderr and "[/b]" in shown
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(page := (tmp_path / "r.html").read_text())
    assert {"circle", "del", "ins"} <= tags and "script" not in tags
    assert "&lt;script&gt;alert(1)" in page
