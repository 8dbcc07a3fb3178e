"""The review sheet: CSV that a spreadsheet shows as text and saves back unharmed, and that is safe on a terminal.

A cell that could be taken for a formula, a number or a date gets an apostrophe in front. In the columns that name an
item the change is reversible, and the reader undoes it.
"""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from urllib.parse import quote, unquote

from ooc_stream.messages import Trace
from ooc_stream.policy.task import Task, Variable

KEY_COLUMNS = ("id", "text_hash", "revision", "task")

_MONTHS = "jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz]"
_CONVERTED = re.compile(rf"[\W\d_]|(?:true|false)\s*\Z|(?:{_MONTHS})[a-z]*[\s./-]*\d[\d\s,./:-]*\Z", re.I)
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# Where the separator is a semicolon, Excel ignores our quotes and starts a cell at each of these.
_INNER_FORMULA = re.compile(r"""[;\t\r\n](?=[ "]*+[=+@-])""")


def review_sheet(tasks: Collection[Task], traces: Iterable[Trace]) -> bytes:
    """Texts to label, without what the model said of them."""
    groups = dict.fromkeys(f"groups.{name}" for task in tasks for name in task.contexts)
    adjustment = ["adjustment"] * any(isinstance(task.adjustment, Variable) for task in tasks)
    columns = ["id", "text", "parent", "label", *groups, *adjustment, "metadata", "task", "text_hash", "from_queue"]
    return sheet_of(columns, map(_review_row, traces))


def _review_row(trace: Trace) -> dict[str, object]:
    metadata = "" if trace.verdict.metadata is None else json.dumps(trace.verdict.metadata, ensure_ascii=False)
    shown = {"text": trace.text, "parent": trace.parent or "", "metadata": metadata, "from_queue": "in_order"}
    return trace.verdict.model_dump(include={"id", "task", "text_hash"}) | shown


def sheet_of(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """A field that a row lacks is left empty."""
    file = io.StringIO(newline="")
    csv.writer(file).writerow(map(_text, columns))
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
        [_cell(name, row.get(name, "")) for name in columns] for row in rows
    )
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    return file.getvalue().encode("utf-8-sig")


def unguarded(cell: str) -> str:
    """The key that was written as this cell."""
    return unquote(cell.removeprefix("'"))


def _cell(column: str, value: object) -> str:
    """A count stays a number."""
    return _key(str(value)) if column in KEY_COLUMNS else str(value) if type(value) is int else _text(str(value))


def _text(cell: str) -> str:
    cell = _INNER_FORMULA.sub(r"\g<0>'", _CONTROL.sub("\ufffd", cell))
    return f"'{cell}" if _CONVERTED.match(cell) else cell


def _key(cell: str) -> str:
    small_number = re.fullmatch("0|[1-9][0-9]{0,8}", cell)
    return cell if small_number or (cell.isprintable() and _text(cell) == cell) else f"'{quote(cell, safe=' :/@+')}"
