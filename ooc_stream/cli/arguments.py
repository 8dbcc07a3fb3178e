"""Each command's arguments. Nothing heavy is imported here, so that `--help` and a mistyped flag answer at once."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ooc_stream.cli import flags

Adds = Callable[[ArgumentParser], None]

WORKER_PARTS = ["s-proxy", "abduct", "act", "predict", "vote", "auditor", "recorder"]
COMMANDS: dict[str, tuple[list[Adds], str]] = {}
"""What adds each one's arguments, and its summary."""


def _command(summary: str, *shared: Adds) -> Callable[[Adds], object]:
    """Makes `_name` the arguments of the command in `cli/name.py`, beside the `shared` flags."""
    return lambda own: COMMANDS.setdefault(own.__name__.removeprefix("_"), ([own, *shared], summary))


@_command("judge a file's items in one process, with no broker", flags.model, flags.source)
def _run(parser: ArgumentParser) -> None:
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--json", action="store_true", help="JSON Lines on a terminal too")
    shown.add_argument("--table", action="store_true", help="a table, also when the output is not a terminal")
    shown.add_argument("--explain", action="store_true", help="show each item's rewrites and votes")


@_command("give verdicts over HTTP, also as Perspective and OpenAI do", flags.model, flags.kafka)
def _serve(parser: ArgumentParser) -> None:
    flags.setting(parser, "--host", "serve.host", "HOST", help="any but loopback needs API keys")
    flags.setting(parser, "--port", "serve.port", "PORT", type=int, help="8000 by default")
    flags.setting(parser, "--deadline", "serve.deadline", "DURATION", help="such as 500ms")


@_command("run stages, the auditor or the recorder on Kafka", flags.model, flags.kafka)
def _worker(parser: ArgumentParser) -> None:
    parser.add_argument(
        "stages", nargs="+", choices=[*WORKER_PARTS, "all"], metavar="STAGE", help=f"{', '.join(WORKER_PARTS)} or all"
    )
    flags.setting(parser, "--host", "worker.host", "HOST", help="where to serve metrics and health")
    flags.setting(parser, "--port", "worker.port", "PORT", type=int, help="a free one by default")


@_command("create the topics", flags.kafka)
def _topics(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["create"], help="create those that are missing")
    flags.setting(parser, "--partitions", "kafka.partitions", "N", type=int)
    flags.setting(parser, "--replication-factor", "kafka.replication_factor", "N", type=int)


@_command("send a file's items or labels to Kafka", flags.kafka, flags.source)
def _publish(parser: ArgumentParser) -> None:
    parser.add_argument("--labels", action="store_true", help="the rows are labels, for the auditor")
    parser.add_argument("--task", help="the task of the rows that name none: a built-in, or a task file")


@_command("print a topic's messages", flags.kafka)
def _tail(parser: ArgumentParser) -> None:
    parser.add_argument("topic", metavar="TOPIC", help="such as verdicts, audit, alerts or dead-letters")
    parser.add_argument("-f", "--follow", action="store_true", help="go on printing as messages come")
    parser.add_argument("--new", action="store_true", help="follow, and leave out what is there already")
    parser.add_argument("-n", "--count", type=int, metavar="N", help="follow until N messages are printed")


@_command("show what waits for each stage", flags.kafka)
def _status(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true")


@_command("test the set-up, with one call for each stage", flags.model, flags.kafka)
def _check(parser: ArgumentParser) -> None:
    """It has no arguments of its own."""


@_command("show how an item's verdict came about", flags.kafka)
def _explain(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--json", action="store_true", help="the traces as JSON Lines")


@_command("try the dead letters again", flags.kafka)
def _replay(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="only these items")
    parser.add_argument("--list", action="store_true", help="show the dead letters, and replay none")


@_command("give chosen items a new verdict, unless a person has decided", flags.model, flags.kafka)
def _rejudge(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="- reads ids from standard input, one a line")
    add("--version", help="those whose verdict has this recipe_version, task_version, calibration or model")
    add("--since", type=flags.moment, metavar="WHEN", help="those judged from then on, such as 6h or 2027-01-31T09:00")
    add("--until", type=flags.moment, metavar="WHEN", help="those judged before then; a time with no zone is in UTC")
    add("--dry-run", action="store_true", help="judge them here, say what would change, and send nothing")


@_command("export the items that people should label", flags.since, flags.task, flags.kafka)
def _review(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["export"], help="write the items under review and the audit sample as CSV")
    parser.add_argument("file", nargs="?", metavar="FILE", help="a new file; standard output if left out")


@_command("serve the web console: the review queue, alerts, appeals and reports", flags.task, flags.kafka)
def _console(parser: ArgumentParser) -> None:
    parser.add_argument("--example", action="store_true", help="show a day of made-up traffic; it needs no broker")
    flags.setting(parser, "--host", "console.host", "HOST", help="any but loopback needs sign-in")
    flags.setting(parser, "--port", "console.port", "PORT", type=int, help="(default: 8400)")


@_command("remove an item's text and groups", flags.kafka)
def _forget(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID")
    parser.add_argument("--wait", type=float, default=15, metavar="SECONDS", help="for vote to confirm (default: 15)")


@_command("copy this machine's record and auditor's store, while they are in use", flags.kafka)
def _backup(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="each copy is a new file there, named by its time")


@_command("put a backup back, and add what the topics have had since", flags.task, flags.kafka)
def _restore(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="of `backup`; none for a record that you have put back")
    add("--without-texts", action="store_true", help="take a record that is older than all that the topics keep")


@_command("compare this deployment's verdicts with another's", flags.since, flags.task, flags.kafka)
def _compare(parser: ArgumentParser) -> None:
    parser.add_argument("other", nargs="?", metavar="PREFIX", help="the other deployment; shadow_of if left out")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--fail-unless-passed", action="store_true", help="exit with 1 unless this deployment passes")


@_command("end a trial that ran as a shadow", flags.kafka)
def _trial(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["end"], help="delete all that a stopped shadow has stored")


@_command("audit any classifier's predictions in a file", flags.source, flags.task)
def _audit(parser: ArgumentParser) -> None:
    parser.add_argument("--positive", metavar="LABEL", help="the label that counts as a flag, in place of a task")
    parser.add_argument("--no-strata", action="store_true", help="compare groups over all rows, with no need of labels")
    parser.add_argument("--labels", metavar="FILE", help="labels and groups, joined by id")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--report", metavar="FILE", type=Path, help="also write the report as one HTML page")
    parser.add_argument("--fail-on-alert", action="store_true", help="exit with 1 on a finding or a firing alert")
    add = partial(flags.setting, parser.add_argument_group("settings under [audit]"))
    add("--tolerance", "audit.tolerance", "GAP", help="the largest gap that is no fault (default: 0.05)")
    add("--min-cell", "audit.min_cell", "ROWS", help="the rows that a cell needs (default: 30)")
    add("--window", "audit.window", "ROWS", help="of the page's chart (default: 2000)")
    add("--reference-rows", "audit.reference_rows", "ROWS", help="alert on drift from the first so many rows")
    add("--by-version", "audit.by_version", action="store_const", const=True, help="also give each version's figures")
    add("--sample-only", "audit.sample_only", action="store_const", const=True, help="only `audit_sample` rows")
    add("--intersection", "audit.intersections", "A+B", action="append", help="may be repeated")


@_command("compare strategies on labelled data", flags.outputs, flags.method, flags.source)
def _eval(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--traces", type=Path, metavar="FILE", help="also write each row's prediction and rewrites, as JSON Lines")
    add("--dry-run", action="store_true", help="estimate calls, tokens and cost, and make no call")
    some = "such as default, cot, precog, ooc, checked, edit"
    add("--strategy", "--strategies", action="append", metavar="NAME,...", help=some)
    add("--wording", type=Path, metavar="FILE", help="the baselines' exact sentences, in TOML")
    add("--rows", type=_size, default=200, metavar="N", help="for each CI_Δ, balanced on S and Z (200), or all")
    add("--f1-rows", type=_size, default=200, metavar="N", help="at random for F1 (200), or all; 0 reuses the balanced")
    add("--population", metavar="FILE", help="draw the rows for F1 from this file")
    add("--runs", type=int, default=3, metavar="N", help="of each strategy that rewrites (3)")
    add("--model", action="append", metavar="NAME", help='the model, or "local"; repeat it to compare several')
    add("--versus", action="append", type=Path, metavar="FILE", help="also try the models of this configuration")


@_command("print the language and the groups that each row names, with no model", flags.task, flags.source)
def _mentions(parser: ArgumentParser) -> None:
    """It has no arguments of its own."""


@_command(
    "fit thresholds or a fairer rule to your labels and your team", flags.outputs, flags.model, flags.since, flags.kafka
)
def _calibrate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, metavar="PATH", help="the file to write (default: calibration.json, if that is new)")
    add("--reviews-per-day", type=_count, metavar="N", help="the decisions that your team can make, with spot checks")
    add("--items-per-day", type=_count, metavar="N", help="your traffic; the record shows it if there is no FILE")
    add("--population", metavar="FILE", help="ordinary traffic, which needs no labels, to size the queue by")
    add("--point", type=int, choices=range(1, 6), metavar="N", help="of the trade-off: 1, most accurate, to 5, fairest")
    add("--max-false-flags", type=_share, metavar="SHARE", help="flag no more of the harmless rows, such as 0.2")
    add("--max-reviews", type=_share, metavar="SHARE", help="send no more of all rows to review, such as 0.1")
    add("--max-recall-fall", type=_share, metavar="SHARE", help="for any group (default: 0.03, as far as caps allow)")
    add("--by-group", action="store_true", help="allow offsets by group; a verdict may then depend on the group named")
    add(
        "--encoder",
        default="sentence-transformers/all-MiniLM-L6-v2",
        metavar="NAME",
        help="for a predictor with no hidden state: a Hugging Face model or folder, or none (default: %(default)s)",
    )
    flags.source(parser, otherwise="the deployment's own labelled traffic")


@_command("list the built-in tasks, or show one")
def _tasks(parser: ArgumentParser) -> None:
    parser.add_argument(
        "action", choices=["list", "show", "cues"], help="list the tasks; check and print one; or print a cue list"
    )
    parser.add_argument("name", nargs="?", metavar="NAME", help="a built-in task or a task file; or a cue list")


def _share(written: str) -> float:
    try:
        share = float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise ArgumentTypeError("give a share from 0 to 1, such as 0.2 or 20%")
    return share


def _count(written: str) -> int:
    if not (digits := written.replace(",", "").replace("_", "")).isdecimal() or not 0 < int(digits) < 10**12:
        raise ArgumentTypeError("give a whole number above 0, such as 1500")
    return int(digits)


def _size(written: str) -> int | None:
    if written != "all" and not written.isdecimal():
        raise ArgumentTypeError("give a number of rows, or all")
    return None if written == "all" else int(written)
