"""`calibrate [FILE] --out PATH`: fits a fairer rule on labelled rows, and writes it only if it is sound."""

import sys
import time
from argparse import Namespace
from contextlib import ExitStack

from rich.console import Console
from rich.text import Text

from ooc_stream.cli import terminal
from ooc_stream.cli.outputs import cache_path, output
from ooc_stream.cli.progress import progress
from ooc_stream.cli.source import Source, say
from ooc_stream.errors import SetupError
from ooc_stream.method.calibrated import UNSUITED, Calibrated, fitted_for
from ooc_stream.method.recipe import Recipe
from ooc_stream.policy.rule import Rule
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.reports.tables import print_tables
from ooc_stream.settings import Settings
from ooc_stream.study.cache import opened
from ooc_stream.study.calibration import picture
from ooc_stream.study.calibration import report as words
from ooc_stream.study.calibration.curve import FOLDS, Curve
from ooc_stream.study.calibration.examples import FEWEST
from ooc_stream.study.calibration.fitting import Limits
from ooc_stream.study.calibration.report import Report
from ooc_stream.study.calibration.rows import select, shortage
from ooc_stream.study.calibration.scoring import Scored, Scorer, examples_of
from ooc_stream.study.rows import LabelledText, RowReader, main_recipe
from ooc_stream.text import printable

_MAX_FAILED = 0.05
"""Rows that fail are seldom a fair sample, so a rule fitted without many of them could not be trusted."""


async def run(args: Namespace, settings: Settings) -> int:
    if not Calibrated.suits((recipe := main_recipe(settings)).task):
        raise SetupError(f"{UNSUITED}, which the task {recipe.task.name} lacks")
    if args.file and args.since:
        raise SetupError("--since is for a deployment's own traffic; leave out FILE, or --since")
    source, min_cell = Source(args) if args.file else None, max(settings.audit.min_cell, FEWEST)
    with ExitStack() as exits:
        inputs = [args.file, args.config, cache_path(args)]
        out, page = (path and exits.enter_context(output(path, inputs)) for path in (args.out, args.report))
        rows, notes = select(await _read(source, args, settings), settings.method.seed)
        for note in notes:
            say(note)
        _require_enough(rows, recipe, min_cell)
        scorer, scored = await _score(rows, args, settings, recipe)
        failed, rows = len(rows) - len(scored), [each.row for each in scored]
        _require_enough(rows, recipe, min_cell)
        limits = Limits(args.max_recall_fall, args.max_false_flags, args.max_reviews)
        curve = Curve(examples_of(scored, recipe, args.by_group), 2 * len(scorer.categories), limits, min_cell)
        with progress("fitting", FOLDS) as on_fold:
            point = curve.choose(args.point, on_fold)
        caveats = _caveats(args, recipe, scorer, min_cell, failed)
        report = Report.of(curve, point, rows, recipe.task.positive, notes + caveats)
        if not point.faults:
            rule = Rule(
                format=2,
                fitted_for=fitted_for(recipe, settings).model_copy(update={"predictor": scorer.name}),
                mask=scorer.masker.mask,
                thresholds=recipe.thresholds,
                rows=len(rows),
                categories=scorer.categories,
                hidden_state=scorer.hidden_state,
                encoder=scorer.encoder,
                example_scores=scorer.example_scores,
                head=curve.head(point),
            )
            out.write(rule.model_dump_json() + "\n")
            report.calibration = rule.version
        if page:
            page.write(picture.page(report))
    if args.json:
        terminal.write_json(report.model_dump_json().encode(), sys.stdout.isatty())
    else:
        _show(report, caveats)
    if point.faults:
        capped = args.max_false_flags is not None or args.max_reviews is not None
        raise SetupError(
            f"no sound rule was found, so nothing was written: {printable(point.faults[0])}; "
            + ("raise the cap or --max-recall-fall" if capped else "if the gap is real, more labels may close it")
        )
    say(f"Wrote {args.out}. To use it, name it as `calibration` under [policy]. Try it in a shadow first.")
    return int(bool(failed or (source and source.status)))


async def _read(source: Source | None, args: Namespace, settings: Settings) -> list[LabelledText]:
    read = RowReader(settings)
    if source:
        return list(source.items_as(read))
    from ooc_stream.study.recorded import labelled_items

    return list(
        map(read, await labelled_items(settings, read.vocabulary, time.time() - args.since if args.since else 0))
    )


def _require_enough(rows: list[LabelledText], recipe: Recipe, min_cell: int) -> None:
    if lack := shortage(rows, recipe.task.labels, min_cell):
        raise SetupError(f"{lack}; nothing was written, so label more rows that name groups")


async def _score(
    rows: list[LabelledText], args: Namespace, settings: Settings, recipe: Recipe
) -> tuple[Scorer, list[Scored]]:
    encoder = None if args.encoder.lower() == "none" else args.encoder.removeprefix("hf:")
    with opened(cache_path(args)) as cache:
        async with StageModels(settings, ["predict"]) as models:
            scorer = Scorer(recipe, settings, models, cache, encoder)
            await scorer.start()
            with progress("scoring", len(rows)) as on_row:
                found = await scorer.score(rows, on_row)
    if scorer.rescored:
        say("The classifier has changed since its scores were kept, so all rows were scored again.")
    elif cache.reused:
        say(f"{cache.reused:,} answers were kept from before; --no-cache asks again.")
    for row, each in zip(rows, found, strict=True):
        if not isinstance(each, Scored):
            say(f"row {row.id} failed: {each}")
    scored = [each for each in found if isinstance(each, Scored)]
    if len(scored) < (1 - _MAX_FAILED) * len(rows):
        raise SetupError(f"{len(rows) - len(scored):,} rows could not be scored, so nothing was written; see above")
    return scorer, scored


def _caveats(args: Namespace, recipe: Recipe, scorer: Scorer, min_cell: int, failed: int) -> list[str]:
    several = len(recipe.thresholds or scorer.categories) > 1
    caveats = {
        words.BY_GROUP: args.by_group,
        f"{failed:,} rows could not be scored, and were left out.": failed,
        "The rule stands in for all the categories that count. If the labels speak of only some, it learns to clear "
        "what the others flag: see the harmless rows that it newly clears.": several,
        "Labels that come only from the review queue are no fair sample, so label the audit sample too.": not args.file,
        f"The limit on recall is checked for groups with at least {min_cell} {recipe.task.positive} rows.": True,
    }
    return [said for said, holds in caveats.items() if holds]


def _show(report: Report, caveats: list[str]) -> None:
    console = Console()
    console.print(Text(printable(words.conclusion(report)), "bold"))
    for note in words.method(report), *caveats:
        console.print(Text(printable(note)))
    print_tables(console, words.overall(report), words.attributes(report), *words.groups(report))
    print_tables(console, *words.changes(report), words.trade_off(report), picture.bars(report))
