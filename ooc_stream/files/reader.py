"""The one reader behind `run`, `publish`, `audit` and `eval`. A bad row is reported, and the good rows go on."""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, TextIO, TypeVar

from ooc_stream.errors import BadInput, SetupError
from ooc_stream.files import json_rows, table
from ooc_stream.files.columns import FIELDS, Columns, Naming
from ooc_stream.files.lines import Rows, pieces_of
from ooc_stream.files.parquet import read_parquet
from ooc_stream.messages import validate
from ooc_stream.messages.inputs import M

T = TypeVar("T")

_JSON = (".json", ".jsonl", ".ndjson")
_TABLES = (".csv", ".tsv", ".tab")
_UNREADABLE = dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "save the sheet as CSV in UTF-8")
_UNREADABLE |= dict.fromkeys((".gz", ".zip", ".bz2", ".xz", ".zst"), "unpack it, or pipe it in and give - as the file")


class Reader:
    """Reads `path`, or standard input for `-`. With `joined`, a column that the user named may be in another file."""

    def __init__(self, path: Path, naming: Naming, encoding: str, report: Callable[[str], None], joined: bool) -> None:
        self._path, self._naming, self._encoding, self._report = path, naming, encoding, report
        self._piped = str(path) == "-"
        self.name = "standard input" if self._piped else str(path)
        self.rejected = 0
        self._unit = "line"
        self._unseen = set() if joined else set(naming.columns)
        self._json_columns = lru_cache(maxsize=64)(self._columns)
        self._as_named = self._naming == Naming()
        if fix := _UNREADABLE.get(self._path.suffix.lower()):
            raise SetupError(f"cannot read {self.name}; {fix}")
        if not self._piped and not self._path.exists():
            raise SetupError(f"there is no file {self.name}; check the path, or give - for standard input")

    @property
    def status(self) -> int:
        return int(self.rejected > 0)

    def reject(self, line: int, cause: object) -> None:
        self.rejected += 1
        self._report(f"{self.name}: {self._unit} {line}: {cause}")

    def rows(self, required: Sequence[str] = ()) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each row's line, or in a JSON array or Parquet its position. A table must have the `required` columns."""
        line = 0
        try:
            for line, row in self._read(required):
                if isinstance(row, BadInput):
                    self.reject(line, row)
                else:
                    yield line, row
        except BadInput as error:
            raise SetupError(f"{self.name}: {error}") from None
        except OSError as error:
            raise SetupError(f"cannot read {self.name} ({error.strerror}); check the path") from None
        except UnicodeError:
            raise SetupError(f"{self.name} is not all in {self._encoding}; check --encoding") from None
        if not line:
            self._report(f"{self.name}: it has no rows")
        elif self._unseen:
            self.rejected += 1
            self._report(f"{self.name}: no row has the field {min(self._unseen)!r}; check the flag that names it")

    def messages(self, kind: type[M], number_ids: bool = False) -> Iterator[tuple[int, M]]:
        required = [name for name, field in kind.model_fields.items() if field.is_required()]
        has_ids = False
        for line, row in self.rows([name for name in required if not (number_ids and name == "id")]):
            if row.get("id") not in (None, ""):
                has_ids = True
            elif number_ids:
                # Among ids of the file's own, a bare number might be another row's.
                row["id"] = f"{self._unit}-{line}" if has_ids else line
            try:
                message = validate(kind, row)
            except BadInput as error:
                self.reject(line, error)
            else:
                yield line, message

    def _read(self, required: Sequence[str]) -> Rows:
        suffix = self._path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            self._unit = "row"
            yield from read_parquet(
                self._path,
                lambda names: self._header(names, required, cells=False),
                lambda note: self._report(f"{self.name}: {note}"),
            )
            return
        with self._opened() as file:
            pieces = pieces_of(file)
            unmarked = enumerate((piece.removeprefix("\ufeff") for piece in pieces), 1)
            number, piece = next(((number, piece) for number, piece in unmarked if piece.strip()), (0, ""))
            if not piece:
                return
            pieces = chain([piece], pieces)
            if suffix in _TABLES or not (suffix in _JSON or piece.lstrip().startswith(("{", "["))):
                header = table.find_header(pieces, number, self._naming.score, tabs=suffix in _TABLES[1:])
                if header.line > number:
                    self._report(f"{self.name}: the header is on line {header.line}, and what is above it is not read")
                yield from table.read_table(pieces, header, self._header(header.names, required, cells=True))
            elif "\0" in piece[:4]:
                raise BadInput("it is not UTF-8; save it so, or give --encoding")
            elif json_rows.opens_document(piece):
                self._unit = "record"
                yield from json_rows.unless_wrapped(json_rows.read_document(pieces, number, self._shape))
            else:
                yield from json_rows.unless_wrapped(json_rows.read_lines(pieces, number, self._shape))

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        with open(sys.stdin.fileno() if self._piped else self._path, "rb", closefd=not self._piped) as binary:
            try:
                # Undecodable bytes are kept as marks, so that they spoil their own row and no other.
                file = io.TextIOWrapper(binary, self._encoding, "surrogateescape", newline="")
            except LookupError:
                raise SetupError(f"unknown encoding {self._encoding!r}; give a name such as cp1252") from None
            with file:
                yield file

    def _columns(self, names: Sequence[str], cells: bool = False) -> Columns:
        columns = Columns(names, self._naming, cells)
        self._unseen -= columns.found
        return columns

    def _header(self, names: list[str], required: Sequence[str], cells: bool) -> Columns:
        columns = self._columns(names, cells)
        present = ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if len(names) > 12 else "")
        if self._unseen:
            raise BadInput(f"no column is named {min(self._unseen)!r}; use one of {present}")
        for name in required:
            if name not in columns:
                fix = f"name one with --{name}-column" if name in ("id", "text") else "add one"
                raise BadInput(f"it has no {name} column among {present}; {fix}")
        return columns

    def _shape(self, row: dict[str, Any]) -> dict[str, Any]:
        if self._as_named and FIELDS.issuperset(row):
            return row
        columns = self._json_columns(tuple(row))
        return row if columns.unchanged else columns.shape(list(row.values()))
