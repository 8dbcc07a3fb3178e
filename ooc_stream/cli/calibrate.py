"""`calibrate [FILE]`: writes the best calibration that the labels support, within what the team can review."""

import sys
import time
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from ooc_stream.cli import terminal
from ooc_stream.cli.outputs import cache_path, output
from ooc_stream.cli.progress import progress
from ooc_stream.cli.source import Source, say
from ooc_stream.errors import SetupError
from ooc_stream.figures.acceptance import Limits
from ooc_stream.method.recipe import Recipe
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.reports.conclusions import Conclusion
from ooc_stream.reports.tables import print_tables
from ooc_stream.settings import Settings
from ooc_stream.study.cache import opened
from ooc_stream.study.calibration import sentences, tables
from ooc_stream.study.calibration.capacity import Capacity
from ooc_stream.study.calibration.choice import Choice, Chooser
from ooc_stream.study.calibration.examples import FEWEST
from ooc_stream.study.calibration.page import page
from ooc_stream.study.calibration.report import Report
from ooc_stream.study.calibration.rows import select
from ooc_stream.study.calibration.scoring import Scorer
from ooc_stream.study.folds import remembered
from ooc_stream.study.rows import LabelledText, RowReader
from ooc_stream.text import printable

_USUAL_FILE = Path("calibration.json")


async def run(args: Namespace, settings: Settings) -> int:
    if args.file and args.since:
        raise SetupError("--since is for a deployment's own traffic; leave out FILE, or --since")
    if not args.out and _USUAL_FILE.exists():
        raise SetupError(f"{_USUAL_FILE} is there already, and may be in use; say which file to write with --out")
    path, read = args.out or _USUAL_FILE, RowReader(settings)
    sources = Source(args, args.population) if args.population else None, Source(args) if args.file else None
    with ExitStack() as exits:
        inputs = [args.file, args.population, args.config, cache_path(args)]
        out = exits.enter_context(output(path, inputs))
        html = args.report and exits.enter_context(output(args.report, inputs))
        rows, items_per_day = await _read(args, settings, read, *sources)
        capacity = Capacity(args.max_reviews, read.recipe.task.sampling.rate, args.items_per_day or items_per_day)
        if args.reviews_per_day:
            capacity = capacity.shared_out(args.reviews_per_day, settings.policy.spot_check_rate is not None)
        rows, notes = select(rows, settings.method.seed)
        for note in notes:
            say(note)
        choice, failed = await _choose(args, settings, rows, capacity)
        caveats = _caveats(args, read.recipe, choice, failed)
        report = Report.of(choice, capacity, read.recipe, notes + caveats)
        if not choice.faults:
            taught = [row.text for row in choice.examples.rows if row.label and choice.kind != "queue"]
            rate = capacity.spot_check_rate if args.reviews_per_day else None
            rule = choice.rule.changed(rows=len(taught), seen=remembered(taught), spot_check_rate=rate)
            out.write(rule.model_dump_json() + "\n")
            report.calibration = rule.version
        said = sentences.conclusion(report, path)
        if html:
            html.write(page(report, said))
    if args.json:
        terminal.write_json(report.model_dump_json().encode(), sys.stdout.isatty())
    else:
        _show(report, said, caveats)
    if choice.faults:
        raise SetupError(printable(f"nothing was written, since {choice.faults[0]}. {said.next_step}"))
    say(f"Wrote {path}. {said.finding}")
    return int(bool(failed or any(source and source.status for source in sources)))


async def _read(
    args: Namespace, settings: Settings, read: RowReader, population: Source | None, file: Source | None
) -> tuple[list[LabelledText], float | None]:
    """With the items of a day, if the record shows them."""
    if file:
        rows, items_per_day = read.of_file(file), None
    else:
        from ooc_stream.study.recorded import recorded_rows  # Only this needs Kafka's client and the database's.

        rows, items_per_day = await recorded_rows(settings, read, time.time() - args.since if args.since else 0)
    if population:
        rows = [replace(row, traffic=0) for row in rows if row.label]
        rows += [replace(row, label=None, stratum=None) for row in read.of_file(population)]
    return rows, items_per_day


async def _choose(
    args: Namespace, settings: Settings, rows: list[LabelledText], capacity: Capacity
) -> tuple[Choice, int]:
    """With how many rows could not be scored."""
    audit, encoder = settings.audit, None if args.encoder.lower() == "none" else args.encoder.removeprefix("hf:")
    caps = args.max_recall_fall, args.max_false_flags, capacity.reviews
    limits = Limits(audit.tolerance, max(audit.min_cell, FEWEST), *caps)
    with opened(cache_path(args)) as cache:
        async with StageModels(settings) as models:
            scorer = Scorer(settings, models, cache, progress, say)
            choice = await Chooser(scorer, rows, limits, progress, encoder, args.point, args.by_group).choose()
    if cache.reused:
        say(f"{cache.reused:,} answers were kept from before; --no-cache asks again.")
    return choice, len(scorer.failed)


def _caveats(args: Namespace, recipe: Recipe, choice: Choice, failed: int) -> list[str]:
    several = len(recipe.thresholds or choice.rule.categories) > 1
    caveats = {
        "With --by-group, the rule reads which groups a text names. It gives up the promise that two texts which "
        "differ only in their group get the same verdict. Where the law forbids treating groups differently, do not "
        "use it.": args.by_group,
        f"{failed:,} rows could not be scored, and were left out.": failed,
        "The rule stands in for all the categories that count. If the labels speak of only some, it learns to clear "
        "what the others flag: see the harmless rows that it newly clears.": several and choice.kind == "rule",
        "The labelled rows are flagged at another rate than the traffic, so they are no random sample of it. The "
        "queue's size holds, but do not trust the counts of abuse and of wrong removals.": choice.examples.lopsided,
        "The counts hold for traffic like these rows. If they were picked to hold much abuse, give ordinary traffic, "
        "which needs no labels, with `--population`.": args.file and not args.population,
    }
    return [said for said, holds in caveats.items() if holds]


def _show(report: Report, said: Conclusion, caveats: list[str]) -> None:
    console = Console()
    console.print(Text(printable(said.finding), "bold"))
    for paragraph in sentences.effect(report), said.certainty, said.next_step:
        console.print(Text(f"\n{printable(paragraph)}"))
    print_tables(console, *tables.summary(report), *tables.details(report))
    for note in sentences.method(report), *caveats:
        console.print(Text(f"\n{printable(note)}", "dim"))
