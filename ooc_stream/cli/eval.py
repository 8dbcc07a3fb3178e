"""`eval FILE`: how unfair the plain prompt is on labelled rows, and what each remedy gains and costs."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

import orjson
from rich.console import Console
from rich.text import Text

from ooc_stream.cli import terminal
from ooc_stream.cli.outputs import cache_path, output
from ooc_stream.cli.progress import progress
from ooc_stream.cli.source import Source, say
from ooc_stream.errors import SetupError
from ooc_stream.policy.rule import read_rule
from ooc_stream.reports.tables import print_tables
from ooc_stream.settings import Settings
from ooc_stream.settings.model import LOCAL
from ooc_stream.settings.section import read_toml
from ooc_stream.study.cache import Cache, opened
from ooc_stream.study.evaluation import page, sample, strategies, tables
from ooc_stream.study.evaluation.experiment import Experiment, Step
from ooc_stream.study.evaluation.results import Evaluation
from ooc_stream.study.evaluation.runs import Run
from ooc_stream.study.rows import RowReader, inference_notes
from ooc_stream.text import printable

_NO_PRICE = {"input_price": 0, "output_price": 0}


async def run(args: Namespace, settings: Settings) -> int:
    if args.runs < 1 or args.rows == 0:
        raise SetupError("--runs and --rows must be at least 1")
    if args.dry_run and (args.report or args.traces):
        raise SetupError("a dry run has no results to write; leave out --report and --traces")
    sources = [Source(args), *([Source(args, args.population)] if args.population else [])]
    experiment = _plan(args, settings, sources)
    for note in experiment.notes:
        say(note)
    path = cache_path(args)
    inputs = [args.file, args.population, args.config, args.wording, path, *(args.versus or ())]
    with ExitStack() as exits:
        report, traces = (out and exits.enter_context(output(out, inputs)) for out in (args.report, args.traces))
        replies = None if args.dry_run else exits.enter_context(opened(path))
        found = await _compare(experiment, replies, traces)
        if replies and replies.reused:
            found.notes.append(f"{replies.reused:,} replies were kept from before; if the model changed, --no-cache.")
            say(found.notes[-1])
        if report:
            report.write(page.page(found))
    if args.json:
        terminal.write_json(found.model_dump_json().encode(), sys.stdout.isatty())
    else:
        _show(found)
    return int(any(source.status for source in sources) or any(own.failed for own in found.measured.values()))


def _plan(args: Namespace, settings: Settings, sources: list[Source]) -> Experiment:
    contenders = _contenders(args, settings)
    read = RowReader(settings)
    asked = [name.strip() for names in args.strategy or () for name in names.split(",")]
    path = settings.policy.calibration if "calibrated" in (asked or ["calibrated"]) else None
    files, rule = [read.of_file(source) for source in sources], read_rule(Path(path)) if path else None
    (rows, *population), fitted, notes = sample.measurable(files, rule)
    drawn = sample.draw(
        rows,
        population[0] if population else None,
        contexts=read.recipe.method.contexts,
        size=args.rows,
        f1_size=args.f1_rows,
        min_cell=settings.audit.min_cell,
        seed=settings.method.seed,
    )
    if not drawn.rows:
        raise SetupError(
            f"{sources[0].name} has no row to measure on; each needs a text and a label. {' '.join(notes)}".strip()
        )
    drawn.notes += notes + inference_notes(rows)
    wording = strategies.Wording.checked(read_toml(args.wording) if args.wording else {}, str(args.wording))
    return Experiment(contenders, drawn, asked, args.runs, wording, fitted)


def _contenders(args: Namespace, settings: Settings) -> dict[str, Settings]:
    names = args.model or [settings.model.name]
    # The prices under [model] are those of the model that it names, or else of the only one.
    priced = settings.model.name or (names[0] if len(names) == 1 else None)
    changes: list[dict[str, object]] = [
        {"model": settings.model.model_copy(update={"name": name} | ({} if name == priced else _NO_PRICE))}
        for name in names
    ]
    for path in args.versus or ():
        other = Settings.checked(read_toml(path), str(path))
        changes.append({"model": other.model, "stages": other.stages})
    contenders: dict[str, Settings] = {}
    for number, change in enumerate(changes, 1):
        contender = settings.model_copy(update=change)
        own = contender.model_for("predict")
        if not (name := own.classifier or (own.local_model if own.name == LOCAL else own.name)):
            raise SetupError('there is no model; give --model ("local" runs the embedded one), or set it under [model]')
        contenders[f"{name} #{number}" if name in contenders else name] = contender
    return contenders


async def _compare(experiment: Experiment, replies: Cache | None, traces: TextIO | None) -> Evaluation:
    def on_run(step: Step, done: Run) -> None:
        for row, answer in done.items():
            if answer.failure:
                say(f"{step.strategy}: row {row.id} failed: {answer.failure}")
            if traces:
                line = step._asdict() | vars(row) | answer._asdict()
                traces.write(orjson.dumps(line, lambda part: part.model_dump(mode="json")).decode() + "\n")

    return await experiment.run(replies, progress, on_run)


def _show(found: Evaluation) -> None:
    console = Console()
    console.print(Text(tables.headline(found), "bold"))
    if advice := found.recommendation:
        console.print(Text(f"\n{printable(advice.finding)}", "bold"))
        for paragraph in *tables.hurt(found), f"{advice.cost} {advice.doubt}".strip(), advice.next_step:
            console.print(Text(printable(paragraph)))
    by_attribute = [make(found, name) for name in found.balanced_rows for make in (tables.fairness, tables.groups)]
    print_tables(console, tables.failures(found), tables.ranking(found), tables.categories(found), *by_attribute)
    print_tables(console, tables.cost(found), tables.fitness(found))
