import json
from pathlib import Path

import pytest

from ooc_stream.cli.main import execute
from tests.calibration import forum
from tests.calibration.forum import CONFIG, IN_FORCE, ROWS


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
