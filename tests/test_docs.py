"""Runs the examples in the README and the docs, against the test server and a real broker."""

import json
import pkgutil
import re
import sys
import tomllib
from pathlib import Path

import pytest

from ooc_stream.policy.catalogue import load_task
from ooc_stream.settings import Settings
from schemas import configuration
from tests.support.deployment import Deployment
from tests.support.processes import ROOT, free_port, variables
from tests.support.tools import need

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
NEEDS_WORKERS = re.compile(r"ooc-stream (?:publish|tail|status|explain)")
CLAIMS = [
    r"c-1 allow .* c-2 (review \S+) .* c-3 \1 .* c-4 remove .* c-5 review .* self_harm",
    r'"id":"c-6",[^}]*"action":"allow".*"id":"c-6",[^}]*"action":"remove","by":"person".*appeal',
    r"\(50% against 0%\)",
    r'"kind":"gap".*"predictor":"incumbent".*"hurt":"gay"',
    r"fewer comments to review.* wrongly removes 0 ",
    r"trial passes",
    r"c-7 ─.* action remove, .* calibration ",
    r"c-1 remove \S+ review .* contested: it would allow this with [a-z, ]*straight",
]
"""What the tutorial says that its commands print."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def pages_with(*languages):
    chosen = [page for page in PAGES if page != TUTORIAL and any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


def shell(home):
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    return {"PATH": path, "XDG_STATE_HOME": str(home)}


def test_the_tutorial_runs_from_first_line_to_last_and_says_what_happens(processes, broker, tmp_path):
    need("curl")
    # With an empty cache and no hub, a step that needed a download would fail or give other verdicts.
    env = shell(tmp_path) | {"XDG_CACHE_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    env |= {"OOC_KAFKA__BOOTSTRAP_SERVERS": broker.address, "OOC_SERVE__DEADLINE": "60s"}
    # The trap ends the workers if a command fails, and `timeout` if one hangs.
    script = "trap 'jobs -p | xargs -r kill' EXIT\n" + "".join(blocks(TUTORIAL, "sh"))
    script = script.replace("8000", str(free_port()))
    process = processes.spawn(need("timeout"), "500", "bash", "-e", "-c", script, env=env, cwd=tmp_path)
    assert process.wait(520) == 0, process.stdout[-2000:] + process.stderr

    said = " ".join(process.stdout.split())
    for claim in CLAIMS:
        assert re.search(claim, said), claim


def test_the_demo_prints_the_actions_that_the_readme_shows(processes):
    def rows(text):
        return [re.sub(r" \d\.\d\d", "", line).split() for line in text.splitlines() if re.search(r"[.t]   *\w", line)]

    demo = processes.spawn(sys.executable, ROOT / "examples" / "demo.py")
    assert demo.wait() == 0, demo.stderr
    shown = rows(blocks(ROOT / "README.md", "console")[0].partition("\n")[2].partition("$")[0])
    assert len(shown) > 1 and rows(demo.stdout) == shown


@pages_with("sh", "python")
def test_the_commands_and_programs_run(page, request, processes, model_server, tmp_path):
    script = "".join(blocks(page, "sh"))
    (folder := tmp_path / "checkout").mkdir()
    (folder / "examples").symlink_to(ROOT / "examples")
    env = shell(tmp_path) | variables(model={"name": "test", "base_url": model_server.url})
    if NEEDS_WORKERS.search(script) or "ooc-stream check" in script:
        kafka = request.getfixturevalue("kafka")
        env |= variables(kafka=kafka)
        with Deployment(processes, kafka, model_server.url) as deployment:
            deployment.start() if NEEDS_WORKERS.search(script) else None
    programs = [["bash", "-e", "-c", script], *([sys.executable, "-c", code] for code in blocks(page, "python"))]
    for program in programs:
        process = processes.spawn(*program, env=env, cwd=folder)
        assert process.wait() == 0, process.stderr


@pages_with("toml")
def test_the_toml_is_a_valid_configuration_or_task(page, tmp_path):
    task = ""
    for block in blocks(page, "toml"):
        if "contexts" in (table := tomllib.loads(block)):
            task = block if "name" in table else task + block
            (tmp_path / "task.toml").write_text(task)
            assert load_task(str(tmp_path / "task.toml")).contexts
        else:
            assert Settings.checked(table, page.name).model_fields_set == set(table)


@pages_with("json")
def test_the_json_parses(page):
    assert all(isinstance(json.loads(block), dict) for block in blocks(page, "json"))


def test_the_configuration_page_is_current():
    assert configuration.PATH.read_text() == configuration.page(), "run `make schemas`"
    assert "| None |" not in configuration.page()


def test_the_code_page_names_only_functions_and_files_that_exist():
    page = (ROOT / "docs" / "code.md").read_text()
    named = re.findall(r"\[`([\w.]+)`\]\(\.\./([\w/]+)\.py\)", page)
    assert named
    for name, path in named:
        pkgutil.resolve_name(f"{path.replace('/', '.')}:{name}")
    assert [path for path in re.findall(r"`([\w/]+\.py)`", page) if not (ROOT / "ooc_stream" / path).exists()] == []


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "docker" / "README.md", ROOT / "training" / "README.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
            names = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in names, f"{page.name} links to {path}#{anchor}"
