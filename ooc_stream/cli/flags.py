"""Flags that several commands take."""

import time
from argparse import ArgumentParser, ArgumentTypeError, _ActionsContainer
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Any

NAMED_COLUMNS = ("id", "text", "parent", "label", "prediction")


def setting(parser: _ActionsContainer, flag: str, path: str, metavar: str | None = None, **options: Any) -> None:
    """A flag that stands for the setting at `path`, such as "model.name"."""
    parser.add_argument(flag, dest=f"settings.{path}", metavar=metavar, **options)


def task(parser: ArgumentParser) -> None:
    setting(parser, "--task", "task", "TASK", help="a built-in task, or a task file")


def method(parser: ArgumentParser) -> None:
    task(parser)
    add = partial(setting, parser)
    add("--base-url", "model.base_url", "URL", help="the model's endpoint")
    some = "such as hf:unitary/toxic-bert, or package.module:function"
    add("--classifier", "stages.predict.classifier", "NAME", help=some)
    add("--context", "method.contexts", "NAME", action="append", help="protect only this context; may be repeated")
    add("--samples", "method.samples", "M", type=int, help="branches an item")
    add("--transform", "method.transform", "NAME", help="rewrite or edit")
    add("--seed", "method.seed", "N", type=int, help="seeds the draws")


def model(parser: ArgumentParser) -> None:
    setting(parser, "--model", "model.name", "NAME", help='the model, or "local"')
    method(parser)


def kafka(parser: ArgumentParser) -> None:
    setting(parser, "--bootstrap-servers", "kafka.bootstrap_servers", "HOST:PORT")
    setting(parser, "--topic-prefix", "kafka.topic_prefix", "PREFIX")


def since(parser: ArgumentParser) -> None:
    def duration(written: str) -> float:
        from ooc_stream.settings.section import read_duration

        return float(read_duration(written).total_seconds())

    parser.add_argument("--since", type=duration, metavar="DURATION", help="only verdicts this recent, such as 1d")


def moment(written: str) -> float:
    """A date or a time, or how long ago, as seconds since 1970."""
    from ooc_stream.settings.section import read_duration

    with suppress(ValueError):
        given = datetime.fromisoformat(written)
        return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    return time.time() - float(read_duration(written).total_seconds())


def outputs(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON in place of the tables")
    add("--report", type=Path, metavar="FILE", help="also write an HTML report, which quotes some rows")
    add("--cache", type=Path, metavar="FILE", help="where replies are kept (ooc-stream/eval.sqlite in ~/.cache)")
    add("--no-cache", action="store_true", help="neither use nor keep replies on disk")


def source(parser: ArgumentParser, otherwise: str = "") -> None:
    """`otherwise` says what is read when there is no file, if the command can do without."""
    about = "JSON Lines, JSON, CSV, TSV or Parquet; - for standard input"
    about += otherwise and f"; if left out, {otherwise}"
    parser.add_argument("file", nargs="?" if otherwise else None, metavar="FILE", help=about)
    add = parser.add_argument_group("reading the file").add_argument
    for name in NAMED_COLUMNS:
        add(f"--{name}-column", metavar="COLUMN", help=f"the column that holds the {name}")
    add(
        "--group-column",
        action="append",
        metavar="[ATTRIBUTE=]COLUMN",
        help="a column that holds groups; may be repeated",
    )
    add(
        "--category-column",
        action="append",
        metavar="[CATEGORY=]COLUMN",
        help="a column that says with 0 or 1 whether a category applies; may be repeated",
    )
    add(
        "--label-threshold",
        type=_threshold,
        metavar="SHARE",
        help="the label is a number, positive from this value up (0.5 for CivilComments)",
    )
    add(
        "--prediction-threshold",
        type=_score,
        metavar="SCORE",
        help="the prediction is a score, positive from this value up",
    )
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")


def _score(written: str) -> float:
    if not isfinite(score := float(written)):
        raise ArgumentTypeError("give a number, such as 0.5")
    return score


def _threshold(written: str) -> float:
    if not 0 < (share := float(written)) <= 1:
        raise ArgumentTypeError("give a number above 0, up to 1")
    return share
