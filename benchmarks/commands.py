"""Each command from start to end, on n rows, 10n, 100n, and 10n with ten times the text."""

import random
import sys
import uuid
from datetime import UTC, datetime
from statistics import median
from typing import NamedTuple

import orjson

from benchmarks import envelopes, texts
from benchmarks.report import note
from benchmarks.trial import trial
from examples.classifiers import profanity
from ooc_stream.kafka.sender import pack
from ooc_stream.messages import DeadLetter, Place
from tests.support.processes import ROOT, variables

_SHAPES = ((1, 1), (10, 1), (100, 1), (10, 10))
"""Times the rows, and times the text."""
_OOC = ("-m", "ooc_stream")
_HEAVY = {"aiokafka", "openai", "torch"}
_LEAST_SECONDS = 0.15
"""A smaller difference in CPU time is noise, and is not divided by."""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    mebibytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mebibytes:.0f} MiB"


async def measure(rig, report):
    _start_up(rig, report)
    rows = []
    for case, least in _CASES:
        least, costs = rig.size(least, max(6, least // 20)), {}
        for times, length in rig.size(_SHAPES, _SHAPES[:1]):
            wording = [" ".join([text] * length) for text in texts.ordinary()]
            for name, cost in (await case(rig, least * times, wording)).items():
                costs.setdefault(name, []).append(cost)
                note(f"{name}, {least * times:,} rows, {length}x text: {cost}")
        rows += [[name, f"{least:,}", *(each if rig.quick else _growth(least, *each))] for name, each in costs.items()]
    report.table(
        "Commands as their input grows",
        f"Seconds from start to exit, and peak memory; one run each. Texts from {texts.source()}, default settings, "
        "and the test server with no latency. The last two columns divide the CPU time above that of n rows by the "
        "same for 10n rows: 11 is in proportion to the input, and more grows faster. A dash means that 10n rows "
        f"added under {_LEAST_SECONDS} s.",
        ["Command", "n", "n rows", "10n", "100n", "10n, 10x the text", "CPU µs a row", "Growth, rows", "Growth, text"],
        rows,
    )


def _growth(least, small, middle, large, long):
    step = middle.cpu - small.cpu
    growth = [f"{(each.cpu - small.cpu) / step:.1f}" if step >= _LEAST_SECONDS else "-" for each in (large, long)]
    return [small, middle, large, long, f"{max(0, large.cpu - small.cpu) / (99 * least) * 1e6:,.0f}", *growth]


def _start_up(rig, report):
    rows = []
    for name, arguments in {
        "Python alone": ("-c", "pass"),
        "`import ooc_stream`": ("-c", "import ooc_stream"),
        "`from ooc_stream import Pipeline`": ("-c", "from ooc_stream import Pipeline"),
        **{f"`{each}`": (*_OOC, *each.split()) for each in ("--help", "run --help", "audit --help", "tail --help")},
        "`tasks list`": (*_OOC, "tasks", "list"),
    }.items():
        imports = _run(rig, "-X", "importtime", *arguments)[1].stderr
        heavy = _HEAVY & {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        cost = Cost(*map(median, zip(*(_run(rig, *arguments)[0] for _ in range(rig.repeats)), strict=True)))
        rows.append([name, f"{cost.seconds * 1000:.0f}", f"{cost.mebibytes:.0f}", ", ".join(sorted(heavy)) or "none"])
    report.table("Start-up", "", ["Command", "ms", "Peak MiB", "Loaded, of aiokafka, openai and torch"], rows)


def _run(rig, *arguments, env=None, lines=None, status=0):
    """Fails unless the command ends with that status, and prints so many lines."""
    figures, meter = rig.folder / "cost", ROOT / "benchmarks/meter.py"
    with rig.processes() as processes:
        process = processes.spawn(sys.executable, "-S", meter, figures, sys.executable, *arguments, env=env, cwd=ROOT)
        assert process.wait(None) == status, f"{arguments} ended with {process.returncode}\n{process.stderr[-2000:]}"
    assert lines in (None, printed := process.stdout.count("\n")), f"{arguments} printed {printed} lines, not {lines}"
    return Cost(*map(float, figures.read_text().split())), process


def _file(rig, count, wording, labelled=False):
    draws, path = random.Random(0), rig.folder / "rows.jsonl"
    with path.open("wb") as file:
        for row in texts.rows(count, wording):
            if labelled:
                row |= {name: draws.choice(["toxic", "non-toxic"]) for name in ("label", "prediction")}
                row["groups"] = {"religion": draws.choice(["muslim", "christian"])}
            file.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
    return path


def _model(rig):
    rig.server.afresh()
    return variables(model={"name": "test", "base_url": rig.server.url})


async def _judge(rig, count, wording):
    return {"`run`": _run(rig, *_OOC, "run", _file(rig, count, wording), env=_model(rig), lines=count)[0]}


async def _judge_built_in(rig, count, wording):
    return {"`run`, with the built-in model": _run(rig, *_OOC, "run", _file(rig, count, wording), lines=count)[0]}


async def _api(rig, count, wording):
    cost, _ = _run(rig, "-m", "benchmarks.api", _file(rig, count, wording), lines=count)
    return {"`Pipeline.decide`, 100 callers, no model": cost}


async def _eval(rig, count, wording):
    path = _file(rig, count, wording, labelled=True)
    options = ("--json", "--no-cache", "--rows", "all", "--f1-rows", "0", "--runs", "1")
    return {"`eval`, every row once": _run(rig, *_OOC, "eval", path, *options, env=_model(rig), lines=1)[0]}


async def _mentions(rig, count, wording):
    return {"`mentions`": _run(rig, *_OOC, "mentions", _file(rig, count, wording), lines=count)[0]}


async def _calibrate(rig, count, wording):
    """The labels are random, so it fits every point and then declines to write."""
    options = ("--classifier", "examples.classifiers:profanity", "--encoder", "none", "--no-cache", "--json")
    path, out = _file(rig, max(count, 300), wording, labelled=True), rig.folder / "calibration.json"
    cost, process = _run(rig, *_OOC, "calibrate", path, "--out", out, *options, status=2)
    assert "fitting" in process.stderr and "nothing was written" in process.stderr, process.stderr
    return {"`calibrate`, with alt-profanity-check": cost}


async def _set_thresholds(rig, count, wording):
    """Of the rows that the classifier flags, four in five are labelled toxic, and one in twenty of the others."""
    rows, draws, path = list(texts.rows(max(count, 300), wording)), random.Random(0), rig.folder / "rows.jsonl"
    scores = profanity([row["text"] for row in rows])
    for row, score in zip(rows, scores, strict=True):
        row["label"] = "toxic" if draws.random() < (0.8 if score > 0.2 else 0.05) else "non-toxic"
    path.write_bytes(b"\n".join(map(orjson.dumps, rows)))
    cache = rig.folder / f"{uuid.uuid4().hex}.sqlite"
    options = ("--classifier", "examples.classifiers:profanity", "--encoder", "none", "--cache", cache, "--json")
    command = (*_OOC, "calibrate", path, "--out", rig.folder / "thresholds.json", "--max-reviews", 0.1, *options)
    return {"`calibrate --max-reviews`, with alt-profanity-check": _run(rig, *command)[0]}


async def _audit(rig, count, wording):
    audit = (*_OOC, "audit", _file(rig, count, wording, labelled=True), "--json")
    return {
        "`audit`": _run(rig, *audit, lines=1)[0],
        "`audit --report`, the page": _run(rig, *audit, "--report", rig.folder / "page.html", lines=1)[0],
    }


async def _publish_and_tail(rig, count, wording):
    async with trial(rig) as run:
        return {
            "`publish`": _run(rig, *_OOC, "publish", _file(rig, count, wording), env=run.environment)[0],
            "`tail`": _run(rig, *_OOC, "tail", "items", env=run.environment, lines=count)[0],
        }


async def _decide_on_kafka(run, count, wording):
    """Leaves so many verdicts, traces and ledger entries, and vote running."""
    waiting = await envelopes.waiting_for("vote", run.settings, wording)
    run.worker("vote")
    await run.send("vote", envelopes.records(waiting, envelopes.numbered(count)))
    await run.until(lambda: len(run.seen) >= count)


async def _operate(rig, count, wording):
    """No record is kept, so each command reads the topics. The benchmark `console` times them with one."""
    one, many = f"i{count // 2}", [f"i{number}" for number in range(0, count, 100)]
    async with trial(rig) as run:
        await run.fill("items", texts.records(count, wording))
        await _decide_on_kafka(run, count, wording)
        return {
            f"{name}, among so many items": _run(rig, *_OOC, *arguments, env=run.environment)[0]
            for name, arguments in {
                "`topics create`": ("topics", "create"),
                "`check`": ("check",),
                "`status`": ("status",),
                "`explain`": ("explain", one, "--json"),
                "`tail` for one verdict": ("tail", "verdicts", "--count", 1),
                "`tail` for one trace": ("tail", "traces", "--count", 1),
                "`rejudge` of one": ("rejudge", one),
                "`rejudge` of a hundredth": ("rejudge", *many),
                "`forget` of one": ("forget", one),
                "`forget` of a hundredth": ("forget", *many),
            }.items()
        }


async def _rejudge(rig, count, wording):
    """The built-in model judges again what the test server judged. Each command first makes a record of its own."""
    async with trial(rig) as run:
        await _decide_on_kafka(run, count, [row["text"] for row in texts.rows(count, wording)])
        version = next(iter(run.verdicts().values()))["recipe_version"]
        run.workers.pop().stop()
        env = {name: value for name, value in run.environment.items() if not name.startswith("OOC_MODEL")}
        return {
            f"`rejudge {name}`": _run(rig, *_OOC, "rejudge", *arguments, env=env)[0]
            for name, arguments in {
                "--since": ("--since", "1d"),
                "--version": ("--version", version),
                "--since --dry-run": ("--since", "1d", "--dry-run"),
            }.items()
        }


async def _end_trial(rig, count, wording):
    async with trial(rig) as live, trial(rig, kafka={"shadow_of": live.settings.kafka.topic_prefix}) as shadow:
        await _decide_on_kafka(shadow, count, wording)
        shadow.workers.pop().stop()
        return {"`trial end`": _run(rig, *_OOC, "trial", "end", env=shadow.environment)[0]}


async def _replay(rig, count, wording):
    fields = {"stage": "act", "cause": "HTTP 500", "failed_at": datetime.now(UTC), "place": Place(None, 0, 0, 0)}
    letters = (
        (b"0:" + key, pack(DeadLetter(id=key.decode(), record=item, **fields)))
        for key, item in texts.records(count, wording)
    )
    async with trial(rig) as run:
        await run.send("dead-letters", letters)
        cost, process = _run(rig, *_OOC, "replay", env=run.environment)
        assert f"replayed {count:,}" in process.stderr, process.stderr
        return {"`replay`": cost}


_CASES = [
    (_judge, 30),
    (_judge_built_in, 30),
    (_api, 100),
    (_audit, 5000),
    (_publish_and_tail, 2000),
    (_operate, 1000),
    (_rejudge, 30),
    (_end_trial, 300),
    (_mentions, 500),
    (_calibrate, 300),
    (_set_thresholds, 300),
    (_replay, 500),
    (_eval, 6),
]
