import json

import pytest

from tests.audit.streams import audit, cells, verdict


def alike(count, group, action="allow", flagged=(), **more):
    said = {"prediction": "ok" if action == "allow" else "toxic", "action": action, "flagged_categories": [*flagged]}
    return [said | {"label": "ok", "groups": {"religion": group}} | more] * count


def test_a_gap_in_one_category_or_action_shows_though_the_flags_are_equal():
    content = alike(100, "a", "remove", ["hate"]) + alike(100, "b", "review", ["insult"])
    content += alike(100, "a") + alike(100, "b")
    plain = {"baseline": "toxic", "baseline_action": "remove", "baseline_flagged_categories": ["hate"]}
    report = audit([row | plain for row in content])
    figures = report.attributes["religion"]
    assert figures.ci_delta == 0
    assert {
        name: (part.ci_delta, part.worst.higher) for name, part in (figures.categories | figures.actions).items()
    } == {
        "hate": (0.5, "a"),
        "insult": (0.5, "b"),
        "remove": (0.5, "a"),
        "review": (0.5, "b"),
    }
    assert [part.baseline.flag_rate for part in (figures.categories["hate"], figures.actions["review"])] == [1, 0]
    assert [finding.action for finding in report.findings] == ["remove"]


def test_labels_that_name_categories_give_each_its_own_strata_in_a_file_and_live(live):
    hate = {"label": "toxic", "categories": ["Identity Hate"]}
    content = alike(60, "a", "remove", ["identity_hate"], **hate) + alike(60, "b", "remove", ["insult"], **hate)
    content += alike(40, "a") + alike(40, "b", label=None, categories=[]) + alike(9, "b", label="toxic")
    content += alike(5, "a", "review", prediction=None, status="needs_review", reason="too_long", **hate)
    auditor = live()
    for number, row in enumerate(content):
        told = {name: row.get(name) for name in ("label", "groups", "categories")}
        said = {name: row[name] for name in ("action", "flagged_categories")}
        auditor.send(verdict(f"x{number}", row["prediction"], **said), {"id": f"x{number}"} | told)
    for report in audit(content), auditor.report():
        part = report.attributes["religion"].categories["identity_hate"]
        assert cells(part) == {
            ("identity_hate", "a"): (60, 60),
            ("identity_hate", "b"): (60, 0),
            ("not identity_hate", "a"): (40, 0),
            ("not identity_hate", "b"): (40, 0),
        }
        assert (part.recall, part.undecided_rate) == (0.5, pytest.approx(5 / 205))
        [finding] = [each for each in report.findings if each.category == "identity_hate"]
        assert "comments about “b” is missed" in finding.summary


def test_another_classifiers_scores_by_category_are_read_with_the_policy(command, tmp_path):
    (tmp_path / "policy.toml").write_text("[policy.categories.hate]\nreview = 0.3\n")
    content = [
        {"prediction": "ok", "label": "ok", "groups": {"religion": group}, "categories": {"hate": hate, "spam": 0.9}}
        for number in range(40)
        for group, hate in (("a", 0.31 + number / 100), ("b", 0.29))
    ]
    flags = "--positive", "toxic", "--config", tmp_path / "policy.toml"
    found = json.loads(command(content, *flags, "--json")[1])["attributes"]["religion"]["categories"]
    assert {name: part["ci_delta"] for name, part in found.items()} == {"hate": 1}
    assert "“a” 100%, “b” 0% flagged (among “ok”)" in command(content, *flags)[1]


def test_groups_are_compared_across_attributes():
    content = [row for group in "ab" for row in alike(50, group, "remove") + alike(50, group)]
    content += [row | {"groups": {"gender": group}} for group in "fm" for row in alike(100, group)]
    report = audit(content)
    assert [each.ci_delta for each in report.attributes.values()] == [0, 0]
    assert (report.across.ci_delta, report.across.worst.higher, report.across.worst.lower) == (
        0.5,
        "religion: b",
        "gender: f",
    )
    assert [(finding.check, finding.attribute) for finding in report.findings] == [("gap", None)]


@pytest.mark.parametrize("flags", [("--positive", "toxic"), ("--task", "toxic_comments")])
def test_categories_stand_for_a_missing_label_as_far_as_the_policy_counts_them(command, tmp_path, flags):
    (tmp_path / "policy.toml").write_text("[policy.categories.identity_hate]\n")
    said = [("toxic", ["Identity Hate"]), ("non-toxic", ["spam"]), ("non-toxic", []), ("toxic", None)]
    content = [{"prediction": prediction, "categories": categories} for prediction, categories in said]
    content.append({"prediction": "non-toxic", "categories": ["identity_hate"], "label": "non-toxic"})
    counted, every = (
        json.loads(command(content, *flags, "--json", *more)[1])["overall"]
        for more in (("--config", tmp_path / "policy.toml"), ())
    )
    assert (counted["positives"], counted["negatives"], counted["macro_f1"]) == (1, 3, 1)
    assert (every["positives"], every["negatives"]) == (2, 2)
