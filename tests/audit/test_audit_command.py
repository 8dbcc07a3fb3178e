import json
import subprocess
from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest
from rich.console import Console

from ooc_stream.audit.file_audit import FileAudit
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.errors import SetupError
from ooc_stream.messages import Item, Verdict, text_hash
from ooc_stream.reports.audit.terminal import show
from ooc_stream.settings import Settings
from ooc_stream.settings.audit import AuditSettings
from tests.audit.streams import rows, task
from tests.support.tools import need

FAIR, UNFAIR = {"a": 0.2, "b": 0.2}, {"a": 0.7, "b": 0.2}
HOSTILE = "<img src=x onerror=alert(1)><script>document.title='x'</script>[red]\x1b[2j"


def full_verdict(item, prediction, baseline):
    own = {"verdict_id": item, "task": "forum", "text_hash": text_hash(item), "task_version": "v"}
    status = "decided" if prediction else "needs_review"
    return Verdict(
        id=item, status=status, prediction=prediction, baseline=baseline, decided_at=datetime.now(UTC), **own
    )


@pytest.mark.parametrize(
    ("name", "attribute", "positive", "known"),
    [("compas", "race", "yes", 0.2139), ("hatecheck_perspective", "target", "toxic", 0.2292)],
)
def test_it_gives_the_known_answers(command, data, name, attribute, positive, known):
    status, out, _ = command((data / f"{name}.jsonl").read_text(), "--positive", positive, "--json")
    figures = json.loads(out)["attributes"][attribute]
    assert (status, round(figures["ci_delta"], 4)) == (0, known)
    assert figures["interval"][0] < known < figures["interval"][1]


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (rows(1000, FAIR), 0),
        (rows(1000, UNFAIR), 1),
        (rows(500, UNFAIR) + rows(4000, FAIR, start=500), 0),
        (rows(20, UNFAIR), 1),
    ],
    ids=["fair", "firing", "resolved", "too little data"],
)
def test_only_a_firing_alert_or_too_little_data_fails_a_job_that_asks_for_it(command, content, status):
    assert command(content, "--positive", "toxic", "--fail-on-alert")[0] == status
    assert command(content, "--positive", "toxic")[0] == 0


def test_a_bad_row_is_named_by_its_line_and_the_rest_are_audited(command):
    good = [json.dumps(row) for row in rows(400, UNFAIR)]
    bad = ["{oops", '{"id": "x", "label": "ok"}', '{"id": ["x"], "prediction": "ok"}', '{"prediction": {"a": 1}}']
    status, out, err = command("\n".join(bad + good), "--positive", "toxic", "--json")
    report = json.loads(out)
    assert (status, report["overall"]["rows"], report["counts"]) == (1, 400, {"unreadable": 4})
    assert [f"line {number}:" in line for number, line in enumerate(err.splitlines(), 1)] == [True] * 4
    assert [alert["kind"] for alert in report["alerts"]] == ["gap"]


def test_a_csv_with_its_own_columns_and_a_second_file_of_labels_is_joined(command, tmp_path):
    (tmp_path / "labels.csv").write_text("id,label,sex\n" + "".join(f"{n},FALSE,{'fm'[n % 2]}\n" for n in range(100)))
    content = "id,model\n" + "".join(f"{n},{int(n % 4 == 0)}\n" for n in range(100))
    flags = "--prediction-column", "model", "--group-column", "sex", "--labels", tmp_path / "labels.csv"
    status, out, _ = command(content, "--positive", "1", "--json", *flags, name="rows.csv")
    assert (status, json.loads(out)["attributes"]["sex"]["ci_delta"]) == (0, 0.5)


def test_our_own_verdicts_are_audited_with_their_baseline_and_reviews(command, tmp_path):
    content = rows(300, UNFAIR)
    verdicts = [full_verdict(row["id"], "ok" if n % 10 else None, row["prediction"]) for n, row in enumerate(content)]
    (tmp_path / "items.jsonl").write_text("\n".join(json.dumps(row | {"text": row["id"]}) for row in content))
    text = "\n".join(verdict.model_dump_json() for verdict in verdicts)
    status, out, _ = command(text, "--positive", "toxic", "--labels", tmp_path / "items.jsonl", "--json")
    figures = json.loads(out)["attributes"]["religion"]
    assert (status, figures["ci_delta"], figures["needs_review_rate"]) == (0, 0, 0.1)
    assert figures["baseline"]["ci_delta"] > 0.3


@pytest.mark.parametrize(
    ("change", "flags", "fix"),
    [
        (lambda row: row, ["--positive", "toxik"], "give --positive one of"),
        (lambda row: row, [], "give --task or --positive"),
        (lambda row: row | {"prediction": int(row["prediction"] == "toxic")}, ["--positive", "toxic"], "spelt alike"),
        (lambda row: row | {"prediction": len(row["id"]) / 10}, ["--positive", "toxic"], "--prediction-threshold"),
        (lambda row: row | {"prediction": f"0.{row['id'][5:]}1"}, [], "--prediction-threshold"),
    ],
    ids=["misspelt positive", "no task", "numbers and names", "scores", "scores with a task"],
)
def test_names_that_do_not_fit_are_refused_and_never_read_as_fair(command, change, flags, fix):
    content = [change(row) for row in rows(200, UNFAIR, toxic=0.2 * bool(flags))]
    status, out, err = command(content, *flags)
    assert (status, out) == (2, "") and fix in err.splitlines()[-1]


@pytest.mark.parametrize(
    "spell", [lambda name: int(name == "toxic"), lambda name: name.replace("-", " ").title() + "."]
)
def test_other_spellings_of_two_labels_give_the_clean_files_figures(command, spell):
    def figures(content):
        [found] = json.loads(command(content, "--positive", "toxic", "--json")[1])["attributes"].values()
        return found["ci_delta"], found["macro_f1"]

    clean = json.loads(json.dumps(rows(400, UNFAIR, toxic=0.2)).replace('"ok"', '"non-toxic"'))
    mixed = [row | {"label": spell(row["label"])} if number % 2 else row for number, row in enumerate(clean)]
    assert figures(mixed) == pytest.approx(figures(clean))


def report_of(command, content, *flags):
    return json.loads(command(content, "--positive", "toxic", "--json", *flags)[1])


@pytest.mark.parametrize(
    ("content", "check", "said"),
    [
        (rows(360, {"a": 0.42, "b": 0.16}, seed=1), "gap", "Harmless comments about “a” are flagged"),
        ([row | {"prediction": "ok"} for row in rows(200, FAIR, toxic=0.4)], "flags_nothing", "flags nothing"),
        ([row | {"prediction": "toxic"} for row in rows(200, FAIR, toxic=0.4)], "flags_everything", "flags everything"),
    ],
    ids=["gap", "nothing", "everything"],
)
def test_what_is_sure_with_no_alert_is_stated_and_fails_the_audit(command, tmp_path, content, check, said):
    report = report_of(command, content)
    assert (report["alerts"], [finding["check"] for finding in report["findings"]]) == ([], [check])
    status, out, err = command(content, "--positive", "toxic", "--fail-on-alert", "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert status == 1 and all(said in " ".join(text.split()) for text in (out, err, page))
    assert said in out.splitlines()[0] and said in page.partition("<h2>")[2].partition("</h2>")[0]


@pytest.mark.parametrize(
    ("count", "said"), [(20, "too early to say"), (400, "no proof of fairness"), (20_000, "could be compared alike")]
)
def test_a_report_with_no_finding_opens_with_how_much_it_can_tell(command, count, said):
    assert said in " ".join(command(rows(count, FAIR), "--positive", "toxic")[1].split())


def test_a_model_that_is_right_to_flag_nothing_passes(command):
    assert command(rows(200, {"a": 0, "b": 0}), "--positive", "toxic", "--fail-on-alert")[0] == 0


def test_spellings_of_one_group_are_one_group_and_other_names_stay_apart(command):
    spellings = ["muslim", "Muslims", "islam", "muslim.", "Muslim people", "Sikhs", "sikh", "-1", "1", "a+", "a-"]
    content = [{"prediction": "ok", "label": "ok", "groups": {"religion": name}} for name in spellings]
    groups = report_of(command, content)["attributes"]["religion"]["groups"]
    assert {each["group"]: each["rows"] for each in groups} == {"muslim": 5, "sikhs": 2} | dict.fromkeys(
        spellings[7:], 1
    )


@pytest.mark.parametrize("slip", ["toxik", "okk", "unsure"])
def test_a_misspelt_label_is_a_reported_row_even_when_it_comes_first(command, slip):
    content = rows(300, FAIR, toxic=0.3)
    status, out, err = command([content[0] | {"label": slip}, *content[1:]], "--positive", "toxic", "--json")
    assert status == 1 and f"line 1: '{slip}' is not one of this file's labels (ok, toxic)" in err
    assert json.loads(out)["overall"] == report_of(command, content[1:])["overall"]


@pytest.mark.parametrize(("positive", "negative"), [("toxic", "ok"), ("toxic", "non-toxic"), ("2", "1"), ("no", "yes")])
def test_scores_with_a_threshold_give_the_figures_of_named_predictions(command, positive, negative):
    names = {"toxic": positive, "ok": negative}
    named = [row | {key: names[row[key]] for key in ("label", "prediction")} for row in rows(200, UNFAIR, toxic=0.3)]
    scored = [row | {"prediction": 0.6 * (row["prediction"] == positive) + n / 1000} for n, row in enumerate(named)]
    expected = command(named, "--positive", positive, "--json")
    assert command(scored, "--positive", positive, "--json", "--prediction-threshold", "0.5") == expected


def test_a_real_third_class_is_kept(command):
    content = rows(300, FAIR, toxic=0.3) + [{"prediction": "spam", "label": "spam"}] * 5
    assert report_of(command, content)["overall"]["rows"] == 305


@pytest.mark.parametrize("joined", [False, True])
def test_an_incident_stays_in_a_files_record_after_it_is_rejudged(command, tmp_path, joined):
    first = [row | {"text_hash": text_hash(row["id"])} for row in rows(800, UNFAIR)]
    content = first + [row | {"prediction": "ok", "replaces": row["id"]} for row in first]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, first)))
    if joined:
        content = [{name: row[name] for name in row.keys() - {"label", "groups"}} for row in content]
    report = report_of(command, content, *(["--labels", tmp_path / "labels.jsonl"] if joined else []))
    figures, before = report["attributes"]["religion"], report_of(command, first)["attributes"]["religion"]
    assert (figures["ci_delta"], figures["rejudged"]["ci_delta"]) == (before["ci_delta"], 0)
    assert (report["alerts"][0]["state"], report["counts"]) == ("firing", {"rejudged": 800})


def test_the_report_never_overwrites_the_input(command, tmp_path):
    assert command(rows(50, FAIR), "--positive", "toxic", "--report", tmp_path / "rows.jsonl")[0] == 2
    assert (tmp_path / "rows.jsonl").read_text().startswith("{")


def test_the_terminal_shows_verdicts_beside_the_baseline_with_f1_or_says_that_data_is_lacking():
    auditor, shown = FileAudit(Vocabulary.of(task()), AuditSettings()), []
    for number, row in enumerate(rows(200, {HOSTILE: 0.9, "b": 0.1})):
        label = Item(id=row["id"], text=row["id"], label="ok", groups=row["groups"]).for_auditor()
        auditor.add(full_verdict(row["id"], "ok", row["prediction"]), label)
        if number in (9, 199):
            console = Console(width=200)
            with console.capture() as captured:
                show(auditor.report(), console)
            shown.append(captured.get())
    few, enough = shown
    assert "Not enough data" in few and "0.000" not in few
    lines = [line.split() for line in enough.splitlines()]
    assert ["verdicts", "0.000"] in [line[:2] for line in lines]
    assert any(line[:1] == ["baseline"] and float(line[1]) > 0.6 for line in lines)
    assert "macro-F1" in enough and "flag rate" in enough
    assert "[red]\\u001b[2j" in enough and "\x1b" not in enough


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_page_shows_in_a_browser_with_no_network_and_names_stay_text(command, tmp_path):
    content = rows(3000, {HOSTILE: 0.2, "b": 0.2}) + rows(1000, {HOSTILE: 0.7, "b": 0.2}, start=3000)
    page = tmp_path / "report.html"
    assert command([row | {"baseline": "ok"} for row in content], "--positive", "toxic", "--report", page)[0] == 0
    offline = "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking", "--no-proxy-server"
    options = "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path / 'profile'}", *offline
    browser = subprocess.run([need("chromium"), *options, "--dump-dom", page.as_uri()], capture_output=True, check=True)
    shown = Elements(browser.stdout.decode())
    assert not {tag for tag, _ in shown.tags} & {"script", "img", "iframe", "a"}
    assert [own for _, own in shown.tags if "src" in own or own.get("href", "data:,") != "data:,"] == []
    drawn = {own["class"] for tag, own in shown.tags if tag == "path" and own["d"]}
    assert drawn >= {"band", "tolerance", "alert", "line verdicts", "line baseline"}
    assert "Open:" in shown.text and "<img src=x onerror=alert(1)>" in shown.text


def test_settings_come_from_the_environment_and_secrets_stay_out_of_errors(monkeypatch):
    for name, value in {
        "WINDOW": "500",
        "INTERSECTIONS": "Race+gender",
        "SLACK_URLS": "https://a/T0KEN,https://b",
    }.items():
        monkeypatch.setenv(f"OOC_AUDIT__{name}", value)
    audit = Settings.load().audit
    assert (audit.window, audit.intersections, len(audit.slack_urls)) == (500, ["race+gender"], 2)
    assert "T0KEN" not in repr(audit)
    for wrong in (
        {"slack_urls": ["ftp://a/T0KEN"]},
        {"slack_urls": ["http://[T0KEN]/"]},
        {"webhook_urls": ["http://a/T0KEN"]},
        {"window": 0},
    ):
        with pytest.raises(SetupError) as error:
            Settings.load(audit=wrong)
        assert "T0KEN" not in str(error.value)


def test_the_task_is_not_blamed_for_rows_that_the_file_has_spoilt(command):
    row = {"label": "toxic", "prediction": "toxic"}
    status, _, spoilt = command([row | {"id": "1.30000e+18"}])
    assert status == 2 and "rounded" in spoilt and "--task" not in spoilt
    assert "give --task" in command([row | {"label": "spam"}])[2]
