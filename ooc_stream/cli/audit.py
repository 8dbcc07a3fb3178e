"""`audit`: the figures and alerts for any classifier's predictions in a file."""

import gc
import sys
from argparse import Namespace
from datetime import UTC, datetime
from pathlib import Path

from ooc_stream.audit.file_audit import FileAudit
from ooc_stream.audit.join.file_rows import FileRows
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.cli.source import Source
from ooc_stream.errors import SetupError
from ooc_stream.policy.actions import Policy
from ooc_stream.policy.catalogue import load_tasks
from ooc_stream.reports.audit import wording
from ooc_stream.settings import Settings
from ooc_stream.text import printable


async def run(args: Namespace, settings: Settings) -> int:
    task = None if args.positive else next(iter(load_tasks(settings).values()))
    counted = settings.policy.categories
    vocabulary = Vocabulary.of(task, counted) if task else Vocabulary.bare(args.positive, counted)
    vocabulary.stratified &= not args.no_strata
    source, labels = Source(args), Source(args, args.labels) if args.labels else None
    if args.report and args.report.resolve() in [Path(name).resolve() for name in (args.file, args.labels) if name]:
        raise SetupError("--report would overwrite the input; give it another path")
    auditor = FileAudit(vocabulary, settings.audit, timeline=bool(args.report))
    policy = Policy(counted, args.prediction_threshold or settings.method.threshold)
    records = FileRows(vocabulary, auditor.counts, settings.audit.infer_groups, policy)
    gc.set_threshold(100_000)  # A batch's rows are freed by their counts before the collector would look at them.
    auditor.extend(records.joined(source, labels) if labels else records.alone(source))
    auditor.counts["unreadable"] += source.rejected + (labels.rejected if labels else 0)
    if not records.read and auditor.counts.total():
        other = vocabulary.task and (records.unfit or auditor.counts["other_task"])
        fix = f"for a task other than {vocabulary.name}, give --task or --positive" if other else "see above"
        raise SetupError(f"no row of {source.name} could be audited; {fix}")
    report = auditor.report()
    if not vocabulary.task:
        _check_spelling(auditor)

    if args.report:
        from ooc_stream.reports.audit import page

        try:
            section = page.Section(report, auditor.reporter.memory.timeline.series, report.alerts)
            args.report.write_text(page.render([section], Path(source.name).name, datetime.now(UTC)), "utf-8")
        except OSError as error:
            raise SetupError(f"cannot write {args.report} ({error.strerror}); check the path") from None
    if args.json:
        sys.stdout.buffer.write(report.model_dump_json().encode() + b"\n")
    else:
        from rich.console import Console

        from ooc_stream.reports.audit.terminal import show

        show(report, Console(width=None if sys.stdout.isatty() else 120), details=True)
    if args.fail_on_alert and (fault := wording.first_fault(report)):
        print(f"ooc-stream: {printable(fault)}", file=sys.stderr)
        return 1
    return source.status or (labels.status if labels else 0)


def _check_spelling(auditor: FileAudit) -> None:
    """With no task to check names against, a misspelling would read as a model that flags nobody, and so as fair."""
    known, positive, outcomes = auditor.vocabulary.labels, auditor.vocabulary.positive, auditor.reporter.tally.labelled
    labels = {outcome.label for outcome in outcomes if outcome.label}
    said = {name for outcome in outcomes for name in (outcome.prediction, outcome.incumbent) if name}

    def some(names: set[str]) -> str:
        return ", ".join(repr(name[:40]) for name in sorted(names)[:8])

    if len(known) > 1 and positive not in known:
        raise SetupError(f"no label or prediction is {positive!r}; give --positive one of {some(known)}")
    apart = len(said) > 1 and labels and not (said & labels and positive in said | labels)
    if apart or (len(known) > 2 and known & {"0", "false"} and positive[0].isalpha()):
        raise SetupError(f"the predictions ({some(said)}) and the labels ({some(labels)}) must be spelt alike")
    if len(known) > 2:
        print(f"ooc-stream: each of {some(known)} counts as a label; --task would check them", file=sys.stderr)
