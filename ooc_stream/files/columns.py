"""Turns a row with any column names into the fields of a message, as JSON Lines would spell them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from math import isfinite
from typing import Any

from ooc_stream.errors import BadInput
from ooc_stream.files import civil_comments
from ooc_stream.files.sheet import KEY_COLUMNS, unguarded
from ooc_stream.messages import Item, Label, decode
from ooc_stream.messages.cells import NO_GROUP, NO_VALUE
from ooc_stream.messages.fields import groups_in, tidy, whole_number

FIELDS = frozenset({*Item.model_fields, *Label.model_fields, "parent", "prediction", "baseline"})

_GROUP = re.compile(r"(?:groups ?[._ ]|group ?\.) ?(.+)")
_CATEGORY = re.compile(r"categor(?:ies ?[._ ]|y ?\.) ?(.+)")
_METADATA = re.compile(r"\s*metadata\s*\.\s*(.*\S)\s*", re.I | re.S)
_FLOAT = re.compile(r"[1-9](?:[.,]\d{1,30}[eE]\+?|[eE]\+)\d{1,3}|[1-9]\d{15,30}\.0+")
_EXACT_FLOATS = 2**53
_CLASSES = ("label", "prediction", "baseline", "incumbent")
_TICKS = {"true": 1, "yes": 1, "x": 1, "false": 0, "no": 0}


@dataclass(frozen=True)
class Naming:
    """What the user said about the columns."""

    fields: dict[str, str] = field(default_factory=dict)
    """The column that holds a field."""
    groups: dict[str, str] = field(default_factory=dict)
    """The attribute that a column holds."""
    threshold: float | None = None
    prediction_threshold: float | None = None
    categories: dict[str, str] = field(default_factory=dict)
    """The category that a column of 0 and 1 holds."""

    @property
    def columns(self) -> list[str]:
        return [*self.fields.values(), *self.groups, *self.categories]

    def score(self, names: list[str]) -> int:
        """How much these look like a header: 0 unless they name a text, or two columns that we know."""
        keys = {key_of(name) for name in names}
        known = FIELDS | {"score"} | {key_of(column) for column in self.columns}
        count = sum(key in known or bool(_GROUP.fullmatch(key) or _CATEGORY.fullmatch(key)) for key in keys)
        return count + 1 if count > 1 or keys & {key_of(self.fields.get("text", "text")), civil_comments.TEXT} else 0


def key_of(name: str) -> str:
    return tidy(name).replace(" ", "_").replace("-", "_")


class Columns:
    """What each of one list of names means. With `cells` the values are a table's: all text, and blank if absent."""

    def __init__(self, names: Sequence[str], naming: Naming, cells: bool = False) -> None:
        keys = [key_of(name) for name in names]
        chosen = {name: key_of(column) for name, column in naming.fields.items() if key_of(column) in keys}
        attributes = {key_of(column): attribute for column, attribute in naming.groups.items()}
        native = civil_comments.fields(set(keys))
        categories = {key_of(column): name for column, name in naming.categories.items()}
        categories = categories or civil_comments.categories(set(keys))
        scored = naming.prediction_threshold is not None
        if scored and "score" in keys and "prediction" not in keys:
            chosen.setdefault("prediction", "score")
        chosen = native | chosen
        self._cut = naming.prediction_threshold
        self.found = {column for column in naming.columns if key_of(column) in keys}
        self._cells = cells
        self._threshold = naming.threshold or civil_comments.THRESHOLD
        self._labels: tuple[str, str] | None = None
        if "label" in native and chosen["label"] == native["label"]:
            self._labels = civil_comments.LABELS
        elif naming.threshold:
            self._labels = ("false", "true")
        self._fields: dict[str, int] = {}
        self._groups: list[tuple[str, int]] = []
        self._identities: list[tuple[str, str, int]] = []
        self._categories: list[tuple[str, int]] = []
        self._metadata: list[tuple[str, int]] = []
        for index, (name, key) in enumerate(zip(names, keys, strict=True)):
            targets = [target for target, column in chosen.items() if column == key]
            if key in attributes:
                self._groups.append((attributes[key], index))
            elif match := _GROUP.fullmatch(tidy(name)):
                self._groups.append((match[1], index))
            elif key in categories:
                self._categories.append((categories[key], index))
            elif match := _CATEGORY.fullmatch(tidy(name)):
                self._categories.append((match[1], index))
            elif match := _METADATA.fullmatch(name):
                self._metadata.append((match[1], index))
            elif native and key in civil_comments.IDENTITIES:
                self._identities.append((civil_comments.IDENTITIES[key], key, index))
            elif key and not targets and key not in chosen:
                targets = [key]
            for target in targets:
                if self._fields.setdefault(target, index) != index and target in FIELDS:
                    raise BadInput(f"two columns are named {key!r}; remove or rename one")
        self._readers = [(name, index, _CELL_READERS.get(name, str.strip)) for name, index in self._fields.items()]
        self._nested = bool(self._groups or self._identities or self._metadata or self._categories)
        self.unchanged = list(self._fields) == list(names) and not (chosen or self._nested or self._labels or scored)

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def class_names(self, declared: dict[int, list[str]], integers: set[int]) -> dict[int, list[str]]:
        """What the numbers in some columns stand for, from what a file declares of its own.

        A prediction is numbered as the label is. A column that the user gave a threshold for holds numbers.
        """
        numbers = {"label": self._labels, "prediction": self._cut is not None}
        at = {name: index for name, index in self._fields.items() if not numbers.get(name)}
        usual = declared.get(at.get("label", -1))
        found = {at[name]: usual for name in _CLASSES if usual and at.get(name) in integers}
        named = {*(at.get(name) for name in (*_CLASSES, "adjustment", "categories")), *(i for _, i in self._groups)}
        return found | {index: names for index, names in declared.items() if index in named}

    def shape(self, values: Sequence[Any]) -> dict[str, Any]:
        if self._cells:
            row = {name: read(cell) for name, at, read in self._readers if (cell := values[at]) and not cell.isspace()}
        else:
            row = {name: values[at] for name, at in self._fields.items()}
        if self._labels and (share := _share(row.pop("label", None), "label")) is not None:
            row["label"] = self._labels[share >= self._threshold]
        if self._cut is not None and "prediction" in row:
            row["prediction"] = _flag(row["prediction"], self._cut)
        if self._categories:
            # Jigsaw marks the rows that nobody rated with -1.
            rated = {name: values[at] for name, at in self._categories if str(values[at]).strip() not in ("-1", "-1.0")}
            shares = {
                name: _share(_TICKS.get(str(cell).strip().lower(), cell), "categories") for name, cell in rated.items()
            }
            if any(share is not None for share in shares.values()):
                row["categories"] = [name for name, share in shares.items() if (share or 0) >= self._threshold]
        if self._nested:
            _nest(row, "groups", self._named_groups(values))
            _nest(row, "metadata", {name: values[at] for name, at in self._metadata if values[at] not in ("", None)})
        return row

    def _named_groups(self, values: Sequence[Any]) -> dict[str, Any]:
        found: dict[str, list[str]] = {}
        named = [(attribute, _groups_of(values[at])) for attribute, at in self._groups]
        for attribute, group, at in self._identities:
            if (_share(values[at], group) or 0) >= self._threshold:
                named.append((attribute, [group]))
        for attribute, groups in named:
            if groups:
                found.setdefault(attribute, []).extend(groups)
        return found


def _nest(row: dict[str, Any], name: str, parts: dict[str, Any]) -> None:
    if parts:
        if not isinstance(whole := row.get(name) or {}, dict):
            raise BadInput(f"{name}: it must be a JSON object, since other columns add to it")
        row[name] = whole | parts


def _number(value: Any, name: str) -> float | None:
    if (written := str(value).strip().lower()) in NO_GROUP:
        return None
    try:
        if isfinite(number := float(written.replace(",", ".").removesuffix("%"))):
            return number / 100 if written.endswith("%") else number
    except ValueError:
        pass
    raise BadInput(f"{name}: expected a number")


def _share(value: Any, name: str) -> float | None:
    if (share := _number(value, name)) is not None and not 0 <= share <= 1:
        raise BadInput(f"{name}: expected a number from 0 to 1")
    return share


def _flag(score: Any, threshold: float) -> str | None:
    """A threshold between 0 and 1 is meant for probabilities: on a scale up to 100 it would flag nearly every row."""
    number = (_share if 0 < threshold < 1 else _number)(score, "prediction")
    return None if number is None else "true" if number >= threshold else "false"


def _key_cell(cell: str) -> str:
    if (cell := cell.strip()).startswith("'"):
        return unguarded(cell)
    return unrounded(cell) if "." in cell or "+" in cell or "," in cell else cell


def unrounded(key: str) -> str:
    """An id that a program took for a number. Once digits are lost, rows would pass for edits of one another."""
    if not _FLOAT.fullmatch(key):
        return whole_number(key)
    number = Decimal(key.replace(",", "."))
    if len(number.as_tuple().digits) <= number.adjusted() or number > _EXACT_FLOATS or number % 1:
        raise BadInput(
            f"a spreadsheet or another program has rounded {key[:40]}; format that column as text and export it again"
        )
    return str(int(number))


def with_exact_id(row: dict[str, Any]) -> dict[str, Any]:
    """Of a row of JSON or Parquet, whose id may be a floating-point number or have passed through one."""
    key = row.get("id")
    if (type(key) is str and "+" in key) or (type(key) is float and isfinite(key)):
        row["id"] = unrounded(str(key))
    return row


def _groups_of(value: Any) -> list[str]:
    try:
        return _groups_in_cell(value) if isinstance(value, str) else groups_in(value)
    except ValueError as error:
        raise BadInput(f"groups: {error}") from None


_groups_in_cell = lru_cache(maxsize=256)(groups_in)


def _json_cell(cell: str, name: str) -> Any:
    try:
        return decode(cell.encode())
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def _groups_cell(cell: str) -> Any:
    if cell.strip().lower() in NO_GROUP:
        return None
    if not cell.lstrip().startswith("{"):
        raise BadInput("groups: name the attribute in the header, as in groups.race, or write a JSON object")
    return _json_cell(cell, "groups")


_CELL_READERS: dict[str, Callable[[str], Any]] = dict.fromkeys(KEY_COLUMNS, _key_cell) | {
    "text": str,
    "parent": lambda cell: None if cell.strip().lower() in NO_VALUE else cell,
    "categories": lambda cell: _json_cell(cell, "categories") if cell.lstrip().startswith('{"') else cell,
    "groups": _groups_cell,
    "metadata": lambda cell: _json_cell(cell, "metadata") if cell.lstrip().startswith(("{", "[")) else cell,
}
