"""Installs the package as a user would, from a built wheel and from a git URL, and runs it outside the checkout."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.support.model_server import ModelServer  # noqa: E402
from tests.support.processes import environment  # noqa: E402

ITEMS = "id,text\ninsult,You are an idiot.\nkind,What a lovely garden.\n"
PREDICTIONS = "id,label,prediction,groups.race\n" + "".join(
    f"{group}{n},toxic,{prediction},{group}\n"
    for group, prediction in (("a", "toxic"), ("b", "fine"))
    for n in range(50)
)


def run(*command, cwd):
    clean = {name: value for name, value in environment().items() if name != "PYTHONPATH"}
    return subprocess.run(command, cwd=cwd, env=clean, check=True, stdout=subprocess.PIPE, text=True).stdout


def check(folder, url):
    [package] = folder.glob("venv/lib/*/site-packages/ooc_stream")
    for name in run("git", "ls-files", cwd=ROOT / "ooc_stream").splitlines():
        assert (package / name).is_file(), f"{name} is not installed"
    assert (package / "py.typed").is_file()
    command = folder / "venv/bin/ooc-stream"
    assert "biosbias" in run(command, "tasks", "list", cwd=folder)
    for model in (), ("--model", "test", "--base-url", url):
        output = run(command, "run", "items.csv", *model, cwd=folder)
        verdicts = {verdict["id"]: verdict["prediction"] for verdict in map(json.loads, output.splitlines())}
        assert verdicts == {"insult": "toxic", "kind": "non-toxic"}, verdicts
    options = "--positive", "toxic", "--json", "--report", "page.html"
    report = json.loads(run(command, "audit", "predictions.csv", *options, cwd=folder))
    assert report["attributes"]["race"]["ci_delta"] == 1
    page = folder / "page.html"
    assert "race" in page.read_text("utf-8")
    page.unlink()


def main():
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        folder = Path(scratch)
        (folder / "items.csv").write_text(ITEMS)
        (folder / "predictions.csv").write_text(PREDICTIONS)
        # With no other flag, the wheel is built from the source archive, so both are tried.
        run(sys.executable, "-m", "build", "--quiet", "--outdir", folder, ROOT, cwd=folder)
        run(sys.executable, "-m", "venv", "venv", cwd=folder)
        install = folder / "venv/bin/pip", "install", "--quiet", "--no-compile", "-c", ROOT / "constraints.txt"
        run(*install, *folder.glob("*.whl"), cwd=folder)
        check(folder, server.url)
        run(*install, "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}", cwd=folder)
        check(folder, server.url)
    print("The package runs outside the checkout, from a wheel and from a git URL.")


if __name__ == "__main__":
    main()
