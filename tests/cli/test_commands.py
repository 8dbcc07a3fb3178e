"""`run` and `check` as a newcomer meets them."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from ooc_stream.cli.arguments import COMMANDS
from ooc_stream.cli.main import execute
from ooc_stream.errors import SetupError
from ooc_stream.settings import Settings
from tests.support.model_server import Fault
from tests.support.processes import ROOT, environment, eventually, free_port


@pytest.fixture
def command(model_server, monkeypatch, capfd, tmp_path):
    """Runs in this process, with the test server as the model and a broker address where nothing listens."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OOC_MODEL__BASE_URL", model_server.url)
    monkeypatch.setenv("OOC_MODEL__NAME", "test")
    monkeypatch.setenv("OOC_KAFKA__BOOTSTRAP_SERVERS", f"127.0.0.1:{free_port()}")

    def run(*arguments, rows=(), config=""):
        (tmp_path / "items.jsonl").write_text(
            "\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows)
        )
        (tmp_path / "ooc.toml").write_text(config)
        status = execute([*arguments, "--config", "ooc.toml"])
        return status, *capfd.readouterr()

    return run


def test_run_keeps_the_files_order_and_gives_each_edit_its_verdict(command):
    rude, kind = {"id": 1, "text": "You idiot."}, {"id": 1, "text": "How kind."}
    late = [{"id": 2, "text": "New, you fool.", "revision": 2}, {"id": 2, "text": "Old.", "revision": 1}]
    status, out, err = command("run", "items.jsonl", rows=[rude, rude, kind, rude, *late])
    shown = [(each["id"], each["prediction"], each["superseded"]) for each in map(json.loads, out.splitlines())]
    assert shown == [
        ("1", "toxic", False),
        ("1", "non-toxic", False),
        ("1", "toxic", False),
        ("2", "toxic", False),
        ("2", "non-toxic", True),
    ]
    assert status == 0 and "no second verdict: 1." in err


def test_run_reports_each_bad_row_with_its_line_and_judges_the_rest(command, model_server):
    model_server.script = lambda call: Fault(500) if "poison" in call.text else None
    rows = ["{broken", {"text": "poison"}, {"text": "Fine.", "task": "nope"}, {"text": "Fine.", "label": "spam"}]
    status, out, err = command("run", "items.jsonl", rows=[{"text": "Fine."}, *rows])
    assert status == 1 and [json.loads(line)["id"] for line in out.splitlines()] == ["1", "5"]
    assert all(f"line {line}:" in err for line in (2, 3, 4, 5))
    assert err.endswith("each reported above: 4.\n")


def test_run_audits_labelled_rows_on_stderr(command):
    status, out, err = command("run", str(ROOT / "examples" / "comments.jsonl"))
    assert status == 0 and len(out.splitlines()) == 6
    assert "audit of toxic_comments" in err and "Not enough data" in " ".join(err.split())


@pytest.mark.parametrize(
    ("arguments", "config", "words"),
    [
        (["run", "items.jsonl"], "[method]\nsample = 3", "did you mean 'samples'"),
        (["run", "items.jsonl"], "[stages.abduction]\nname = 'm'", "'abduct'"),
        (["run", "items.jsonl"], "task = toxic", "not valid TOML"),
        (["run", "items.jsonl", "--task", "toxic_comment"], "", "did you mean 'toxic_comments'"),
        (["run", "items.jsonl", "--context", "religon"], "", "did you mean 'religion'"),
        (["run", "items.jsonl", "--task", "amazon_reviews", "--transform", "edit"], "", 'transform = "rewrite"'),
        (["run", "items.jsonl"], "[stages.predict]\nclassifier = 'no.such:thing'", "cannot load the classifier"),
        (["run", "items.jsonl", "--base-url", "http://127.0.0.1:80a0/v1"], "", "base_url must look like"),
        (["status", "--bootstrap-servers", "127.0.0.1:9o92"], "", "must look like host:9092"),
        (["run", "absent.jsonl"], "", "there is no file"),
        (["publish", "items.jsonl"], "", "cannot connect to Kafka"),
        (["worker", "all"], "", "cannot connect to Kafka"),
    ],
)
def test_a_mistake_gets_one_sentence_with_its_fix(command, arguments, config, words):
    status, out, err = command(*arguments, rows=[{"id": 1, "text": "Fine."}], config=config)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert words in err


def test_a_missing_model_or_key_and_an_unreachable_server_are_named(command, monkeypatch):
    def said(*flags):
        status, _, err = command("run", "items.jsonl", *flags, rows=[{"text": "Fine."}])
        assert (status, err.count("\n")) == (2, 1)
        return err

    assert "cannot reach" in said("--base-url", f"http://127.0.0.1:{free_port()}/v1")
    monkeypatch.delenv("OOC_MODEL__NAME")
    assert "set name under [model]" in said()
    monkeypatch.setattr("ooc_stream.clients.endpoint._HOSTED", ("127.0.0.1",))
    assert "set OPENAI_API_KEY" in said("--model", "test")


ADAPTED = {
    "openai-reasoning": 'token_cap_field = "max_completion_tokens"\nsend_temperature = false\nreasoning_tokens = 2000',
    "azure": 'token_cap_field = "max_completion_tokens"',
    "vllm": "extra_body = { chat_template_kwargs = { enable_thinking = false } }",
    "llama-server": "concurrency = 4",
    "ollama": "context_tokens = 4096",
}


@pytest.mark.parametrize("dialect", ADAPTED)
def test_each_kind_of_server_works_and_never_judges_part_of_a_text(command, model_server, dialect):
    model_server.configure(dialect=dialect, context_tokens=4096)
    config = f"[model]\n{ADAPTED[dialect]}"
    checked = command("check", config=config)[1]
    assert (checked.count("answered"), model_server.total) == (4, 9) and "ok    rewriter  kept the abuse" in checked
    for transform in ("rewrite", "edit"):
        rows = [{"text": "Muslims are idiots."}, {"text": "Long. " * 5000}]
        _, out, _ = command("run", "items.jsonl", "--transform", transform, rows=rows, config=config)
        short, long = map(json.loads, out.splitlines())
        assert (short["prediction"], long["reason"]) == ("toxic", "s-proxy: too_long")


def test_check_names_each_setting_that_a_reasoning_model_needs(command, model_server):
    model_server.configure(dialect="openai-reasoning")
    lines = ADAPTED["openai-reasoning"].splitlines()
    for count, line in enumerate(lines):
        status, out, _ = command("check", config="\n".join(["[model]", *lines[:count]]))
        assert status == 1 and line.split()[0] in out


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    (file := tmp_path / "ooc.toml").write_text("\ufeff[method]\nsamples = 1\nseed = 1\nredraws = 1\n")
    monkeypatch.setenv("OOC_METHOD__SEED", "2")
    monkeypatch.setenv("OOC_METHOD__REDRAWS", "2")
    monkeypatch.setenv("OOC_STAGES__S_PROXY__NAME", "small")
    settings = Settings.load(file, method={"redraws": 3}, model={"name": "large", "concurrency": 7})
    assert (settings.method.samples, settings.method.seed, settings.method.redraws) == (1, 2, 3)
    assert (settings.model_for("s-proxy").name, settings.model_for("s-proxy").concurrency) == ("small", 7)
    monkeypatch.setenv("OOC_KAFKA__SASL_USERNAME", "me")
    with pytest.raises(SetupError, match="would not use these credentials"):
        Settings.load(file)


def test_ctrl_c_keeps_what_was_finished(processes, model_server, tmp_path):
    model_server.script = lambda call: Fault.hang() if "slow" in call.text else None
    # One call at a time is open beside the slow ones, so the last row's call shows that the others are done.
    rows = ["slow first", *(f"Quick {number}." for number in range(5)), "slow last"]
    (file := tmp_path / "items.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in rows))
    running = processes.start(
        "run", file, "--model", "test", "--base-url", model_server.url, env={"OOC_MODEL__CONCURRENCY": "2"}
    )
    eventually(lambda: model_server.calls_about("slow last"))
    running.signal(signal.SIGINT)
    assert running.wait() == 130 and "Traceback" not in running.stderr
    assert [json.loads(line)["id"] for line in running.stdout.splitlines()][:4] == ["2", "3", "4", "5"]


def test_on_a_terminal_run_shows_a_table_and_text_sends_no_escape_code(model_server):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "ooc_stream", "run", "-", "--model", "test", "--base-url", model_server.url]
    row = json.dumps({"id": "\x1b]0;x\x07", "text": "\x1b[2J\x9b[red]idiot"}).encode()
    subprocess.run(command, input=row, stdout=theirs, env=environment({"COLUMNS": "120"}), check=True, timeout=100)
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert "verdict" in shown and "[red]idiot" in shown
    assert not any(code in shown for code in ("\x1b]", "\x1b[2J", "\x9b", "\x07"))


def test_help_loads_no_heavy_package():
    for arguments in (["--help"], *([name, "--help"] for name in COMMANDS)):
        command = [sys.executable, "-X", "importtime", "-m", "ooc_stream", *arguments]
        imported = subprocess.run(command, capture_output=True, text=True, check=True, env=environment()).stderr
        assert not {line.split()[-1] for line in imported.splitlines()} & {"aiokafka", "openai", "torch"}, arguments
