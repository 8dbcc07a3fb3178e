import json
from pathlib import Path

from ooc_stream.cli.main import execute
from tests.calibration import forum
from tests.support.browser import Browser

CUT_OFF = """
    const wide = [...document.querySelectorAll('h1, h2, p, th, td, svg')].filter(each => !each.closest('.wide thead'));
    return wide.filter(each => each.getBoundingClientRect().right > 390).map(each => each.textContent);
"""


def test_nothing_on_the_pages_of_eval_and_calibrate_lies_off_a_phones_screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, forum.ROWS[:140])))
    Path("ooc.toml").write_text(forum.CONFIG)
    shared = "rows.jsonl", "--config", "ooc.toml", "--cache", "kept.sqlite"
    assert execute(["calibrate", *shared, "--encoder", "none", "--point", "3", "--report", "calibrate.html"]) == 0
    assert execute(["eval", *shared, "--rows", "40", "--f1-rows", "0", "--report", "eval.html"]) == 0
    with Browser(tmp_path / "profile") as browser:
        browser.resize(390)
        for page in "calibrate.html", "eval.html":
            browser.open((tmp_path / page).as_uri())
            assert len(browser.texts("table")) > 3 and browser.run(CUT_OFF) == []
