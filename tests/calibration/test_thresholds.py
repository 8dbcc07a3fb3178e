"""`calibrate` with few labels or none, and within what a team can do."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.calibration import forum
from tests.calibration.forum import IN_FORCE, RATED, traffic

LABELLED, FRESH = traffic(900), traffic(900, seed=1)
UNLABELLED = [{"text": row["text"]} for row in LABELLED]


def outcomes(rows, review, remove):
    """How many rows get each action and label, as `rated` scores them."""
    scores = [each["hate"] for each in forum.rated([row["text"] for row in rows])]
    actions = ["remove" if score >= (remove or 2) else "review" if score >= review else "allow" for score in scores]
    return Counter(actions) + Counter(zip(actions, (row.get("label") for row in rows), strict=True))


def written():
    return json.loads(Path("rule.json").read_text())


def test_a_few_dozen_abusive_rows_give_thresholds_that_keep_the_budget_on_other_rows(calibrate, verdicts):
    status, out, _ = calibrate("--json", "--max-reviews", "0.03", rows=LABELLED, config=RATED)
    report, rule = json.loads(out), written()
    assert (status, report["kind"], rule["head"]) == (0, "thresholds", None) and report["abusive_rows"] < 50
    today, new = outcomes(FRESH, 0.5, 0.5), outcomes(FRESH, **rule["thresholds"]["hate"])
    assert 0.015 < new["review"] / len(FRESH) < 0.04
    assert new["remove", "non-toxic"] < 0.75 * today["remove", "non-toxic"]
    assert new["allow", "toxic"] <= today["allow", "toxic"] + 2
    assert report["forecast"]["wrongly_removed"] == pytest.approx(report["after"]["wrongly_removed"] / 900 * 10_000)
    some = FRESH[:150]
    found = Counter(each["action"] for each in verdicts([row["text"] for row in some], RATED))
    assert found.items() <= outcomes(some, **rule["thresholds"]["hate"]).items() and len(found) == 3


def test_unlabelled_traffic_sizes_the_queue_and_the_spot_checks_to_a_days_work(calibrate, verdicts):
    day = "--reviews-per-day", "1,500", "--items-per-day", "50000"
    status, out, _ = calibrate("--json", *day, "--report", "page.html", rows=UNLABELLED, config=RATED)
    report, rule = json.loads(out), written()
    assert (status, report["kind"], report["after"], report["forecast"]["caught"]) == (0, "queue", None, None)
    share = outcomes(FRESH, **rule["thresholds"]["hate"])["review"] / len(FRESH)
    assert 1000 < 50_000 * (share + rule["spot_check_rate"]) < 1800
    assert report["forecast"]["reviews"] + report["forecast"]["spot_checks"] <= 1500
    assert verdicts([FRESH[0]["text"]], RATED)[0]["sample_rate"] == rule["spot_check_rate"] == 0.006
    assert "In a day of 50,000 items" in Path("page.html").read_text()


def test_ordinary_traffic_and_not_a_labelled_file_full_of_abuse_sizes_the_queue(calibrate):
    Path("traffic.jsonl").write_text("\n".join(map(json.dumps, UNLABELLED[:500])))
    flags = "--json", "--max-reviews", "5%", "--population", "traffic.jsonl"
    report = json.loads(calibrate(*flags, rows=traffic(80, seed=2, abusive=0.5), config=RATED)[1])
    assert 0.015 < outcomes(FRESH, **written()["thresholds"]["hate"])["review"] / len(FRESH) < 0.065
    assert any("no random sample of it" in note for note in report["notes"])


def test_a_smaller_queue_is_never_bought_with_wrong_removals_and_its_price_is_said(calibrate):
    config = RATED + "[policy.categories]\nhate = { review = 0.3, remove = 0.98 }\nself_harm = { review = 0.4 }"
    status, out, _ = calibrate("--max-reviews", "0.015", rows=LABELLED, config=config)
    thresholds = written()["thresholds"]
    assert status == 0 and "at a price: recall falls" in out and thresholds["self_harm"]["review"] == 0.4
    wrong = [outcomes(LABELLED, *each)["remove", "non-toxic"] for each in (thresholds["hate"].values(), (0.3, 0.98))]
    assert wrong[0] <= wrong[1]


@pytest.mark.parametrize("labelled", [True, False])
def test_thresholds_that_catch_no_abuse_are_refused_with_the_cause_and_a_cap_that_works(calibrate, labelled):
    config = RATED + "[policy.categories]\nhate = { review = 0.5 }\nself_harm = { review = 0.5 }"
    rows = traffic(240, abusive=0.1)
    rows += [{"text": f"On day {day} I despair", "label": "non-toxic"} for day in range(12)]
    rows = rows if labelled else [{"text": row["text"]} for row in rows]
    status, _, err = calibrate("--max-reviews", "0.05", rows=rows, config=config)
    assert status == 2 and not Path("rule.json").exists()
    assert "no abuse at all would be caught: 4.8% of items go to review whatever the thresholds" in err
    status, out, _ = calibrate("--json", *re.search("`(--max-reviews) (.*?)`", err).groups(), rows=rows, config=config)
    forecast = json.loads(out)["forecast"]
    assert status == 0 and forecast["reviews"] > forecast["fixed_reviews"]


def test_contested_comments_count_against_the_budget(calibrate, verdicts):
    status, out, _ = calibrate("--json", "--max-reviews", "0.45", rows=forum.ROWS[:100])
    found = verdicts([row["text"] for row in forum.ROWS[:100]])
    reviews = [each["reason"] for each in found if each["action"] == "review"]
    assert (status, json.loads(out)["kind"]) == (0, "thresholds") and "contested" in reviews and len(reviews) <= 45


@pytest.mark.parametrize(
    ("flags", "config", "words"),
    [
        ([], "", "give --max-reviews or --reviews-per-day"),
        (["--reviews-per-day", "100"], "", "needs --items-per-day"),
        (
            ["--reviews-per-day", "100", "--items-per-day", "9000"],
            "[policy]\nspot_check_rate = 0.02\n",
            "180 decisions",
        ),
        (["--max-reviews", "0.1"], "", "too few to size a queue"),
    ],
)
def test_what_is_missing_is_named(calibrate, flags, config, words):
    status, _, err = calibrate(*flags, rows=UNLABELLED[:50], config=config + RATED)
    assert status == 2 and words in err


def test_with_no_out_it_writes_a_new_file_but_never_replaces_one(command):
    given = {"rows": traffic(80, abusive=0.3), "config": RATED}
    assert command("calibrate", "--no-cache", **given)[0] == 0
    Path("calibration.json").rename("rule.json")
    assert command("run", rows=UNLABELLED[:1], config=IN_FORCE + RATED)[0] == 0
    Path("calibration.json").write_text("in use")
    status, _, err = command("calibrate", "--no-cache", **given)
    assert status == 2 and "--out" in err and Path("calibration.json").read_text() == "in use"
