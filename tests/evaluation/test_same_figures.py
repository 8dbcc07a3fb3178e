"""For the same rows and predictions, every command and the console give the same figures and the same judgement."""

import json
import time
from pathlib import Path
from random import Random

import numpy as np
import pytest

from ooc_stream.cli.main import execute
from ooc_stream.figures.acceptance import Limits
from ooc_stream.messages import Item, Label
from ooc_stream.messages.audit import Report
from ooc_stream.policy.actions import ACTIONS
from ooc_stream.policy.catalogue import load_tasks
from ooc_stream.records.recording import Arrival
from ooc_stream.reports.conclusions import of_report
from ooc_stream.settings import Settings
from ooc_stream.study.calibration.examples import Examples
from ooc_stream.study.calibration.figures import Yardstick
from ooc_stream.study.rows import RowReader
from tests.audit.streams import Live
from tests.support.console import RunningConsole
from tests.support.moderation import Visitor, arrivals, trace
from tests.support.recorded import recorded

SCORES = {"allow": 0.1, "review": 0.6, "remove": 0.9}
POLICY = "[policy.categories.toxic]\nreview = 0.5\nremove = 0.8\n[audit]\nmin_cell = 15\n"
TASK = load_tasks(Settings())["toxic_comments"]


def live(texts):
    return [SCORES.get(text.split()[-3], 0.1) for text in texts]


def trial(texts):
    return [SCORES.get(text.split()[-1], 0.1) for text in texts]


def made_up(seed):
    """Groups of unlike sizes, some rows about two or none, and two models with a lean of their own for each group."""
    draw, rows = Random(seed), []
    rates = {
        (group, toxic): draw.uniform(0.6, 0.95) if toxic else draw.uniform(0, 0.3)
        for group in "abc"
        for toxic in (0, 1)
    }
    slip = [0, 0.05, 0.6][seed % 3]
    for number in range(130):
        toxic, groups = number < 45, sorted({*draw.choices("abc", (5, 4, 1), k=draw.choice([1, 1, 1, 2]))})
        old = draw.choice(["review", "remove"]) if draw.random() < rates[groups[0], toxic] else "allow"
        new = "allow" if draw.random() < slip else old
        text = f"On day {number} the first would {old} and {new}"
        row = {"id": f"r{number}", "text": text, "label": "toxic" if toxic else "non-toxic"}
        if not number % 5:
            row["categories"] = ["Toxic"] if row.pop("label") == "toxic" else ["spam"] * (number % 2)
        rows.append((row | {"groups": {"team": groups} if number % 13 else {}}, {"live": old, "trial": new}))
    return rows


def essence(overall, attributes):
    gap = attributes["team"]
    cells = {(cell["stratum"], cell["group"], cell["n"], cell["flagged"]) for cell in gap["cells"]}
    rates = [overall[name] for name in ("macro_f1", "recall", "false_flag_rate", "needs_review_rate")]
    return np.round([*rates, gap["ci_delta"], *gap["interval"], gap["noise_floor"]], 9).tolist(), cells, gap["hurt"]


def of_report_json(report):
    return essence(report["overall"], report["attributes"])


def of_calibrate(own):
    renamed = {"false_flag_rate": own["false_flags"], "needs_review_rate": own["reviews"]}
    return essence(own | renamed, own["attributes"])


@pytest.mark.parametrize("seed", range(3))
def test_the_four_commands_and_the_console_agree(seed, tmp_path, monkeypatch, capfd):
    def command(*arguments, model="live"):
        execute([*arguments, "--json", "--config", f"{model}.toml"])
        return json.loads(capfd.readouterr().out)

    def saved(name, rows):
        Path(name).write_text("\n".join(map(json.dumps, rows)))
        return name

    monkeypatch.chdir(tmp_path)
    content, now, traces, audits = made_up(seed), time.time(), {}, {}
    rows, labels = [row for row, _ in content], [Label(**row) for row, _ in content]
    for model in "live", "trial":
        Path(f"{model}.toml").write_text(f'{POLICY}[stages.predict]\nclassifier = "{__name__}:{model}"')
        traces[model] = [trace(row["id"], actions[model], text=row["text"]) for row, actions in content]
        said = [each.verdict.model_dump(include={"prediction", "action"}) for each in traces[model]]
        file = saved("judged.jsonl", [row | own for row, own in zip(rows, said, strict=True)])
        audits[model] = command("audit", file, "--task", TASK.name)
    expected = [of_report_json(each) for each in audits.values()]

    whole = "--strategy", "default", "--rows", "all", "--f1-rows", "all", "--no-cache", "--versus", "trial.toml"
    evaluated = [each["default"] for each in command("eval", saved("rows.jsonl", rows), *whole)["models"].values()]
    assert [essence(each, each["attributes"]) for each in evaluated] == expected

    histories = {model: arrivals(*own) + [Arrival(label, now) for label in labels] for model, own in traces.items()}
    with recorded(tmp_path, monkeypatch, **histories):
        compared = command("compare", "live", "--topic-prefix", "trial")
        from_record = command("calibrate", "--topic-prefix", "live", "--out", "rule.json", "--no-cache")
    assert [of_report_json(compared["audits"][model]) for model in audits] == expected
    assert of_calibrate(from_record["before"]) == expected[0]

    # `calibrate` judges only its own fits, so the other model's actions are put in their place.
    read, numbers = RowReader(Settings(policy={"categories": {"toxic": {}}})), np.arange(len(rows))
    verdicts = {read(Item(**row)): each.verdict for row, each in zip(rows, traces["live"], strict=True)}
    yardstick = Yardstick(Examples.of(verdicts, TASK, numbers, numbers), TASK, Limits(min_cell=15))
    assessed = yardstick.assess(np.array([ACTIONS.index(actions["trial"]) for _, actions in content]))
    assert of_calibrate(assessed.figures.model_dump(mode="json")) == expected[1]
    assert assessed.judgement.result == evaluated[1]["judgement"] == compared["trial"]["result"]
    assert seed == 1 or compared["trial"]["result"] == ("fail" if seed else "pass")

    auditor = Live(tmp_path / "store", [TASK], ["toxic"], min_cell=15)
    auditor.send(*(each.model_dump(mode="json") for each in [*(one.verdict for one in traces["live"]), *labels]))
    assert of_report_json(auditor.report().model_dump(mode="json")) == expected[0]
    with RunningConsole(tmp_path) as console:
        console.add([Arrival(auditor.report().model_copy(update={"at": None}), now)])
        shown = Visitor(console.url).get("/audit").text
    assert of_report(Report.model_validate(audits["live"])).finding in shown
    assert f"{audits['live']['attributes']['team']['ci_delta']:.3f}" in shown
