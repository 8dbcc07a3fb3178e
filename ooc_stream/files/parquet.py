"""Parquet, a few rows at a time. It needs the `parquet` extra."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson

from ooc_stream.errors import BadInput
from ooc_stream.files.columns import Columns, with_exact_id
from ooc_stream.files.lines import TOO_LARGE, Rows
from ooc_stream.messages.fields import MAX_RECORD_BYTES

_BATCH_ROWS = 256


def read_parquet(path: Path, columns_of: Callable[[list[str]], Columns], report: Callable[[str], None]) -> Rows:
    try:
        import pyarrow.parquet
    except ImportError:
        raise BadInput('Parquet needs an extra; in the checkout, run pip install ".[parquet]"') from None
    number = 0
    with path.open("rb") as opened:
        try:
            file = pyarrow.parquet.ParquetFile(opened, buffer_size=MAX_RECORD_BYTES, pre_buffer=False)
            columns = columns_of(file.schema_arrow.names)
            schema = file.schema_arrow
            integers = {at for at, kind in enumerate(schema.types) if pyarrow.types.is_integer(kind)}
            classes = columns.class_names(_declared_classes(schema), integers)
            for at, names in classes.items():
                shown = ", ".join(f"{code} is {name[:40]}" for code, name in enumerate(names[:4]))
                report(f"{schema.names[at]} is read by the file's own names for its numbers ({shown})")
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                cells = [column.to_pylist(maps_as_pydicts="lossy") for column in batch]
                for at, names in classes.items():
                    cells[at] = [_named(code, names) for code in cells[at]]
                for values in zip(*cells, strict=True):
                    number += 1
                    yield number, _row(values, columns)
        except (pyarrow.ArrowException, OSError, ValueError):
            if not number:
                raise BadInput("it is not a whole Parquet file; export it again") from None
            yield number + 1, BadInput("the file is damaged; the rest of it was not read")


def _declared_classes(schema: Any) -> dict[int, list[str]]:
    """Hugging Face's `datasets` stores a `ClassLabel` as a number, and its names in the file's metadata."""
    found = {}
    match orjson.loads((schema.metadata or {}).get(b"huggingface", b"null")):
        case {"info": {"features": dict(features)}}:
            for at, column in enumerate(schema.names):
                match features.get(column):
                    case {"names": list(names)} | {"feature": {"names": list(names)}} | [{"names": list(names)}]:
                        found[at] = list(map(str, names))
    return found


def _named(code: Any, names: list[str]) -> Any:
    """-1 stands for no label."""
    if isinstance(code, list):
        return [_named(each, names) for each in code]
    return code if type(code) is not int or code >= len(names) else names[code] if code >= 0 else None


def _row(values: tuple[Any, ...], columns: Columns) -> dict[str, Any] | BadInput:
    try:
        # Through JSON, so that dates, decimals and NaN become what a message can hold.
        record = orjson.dumps(values, default=_spelt, option=orjson.OPT_NON_STR_KEYS)
        if len(record) > MAX_RECORD_BYTES:
            return BadInput(TOO_LARGE)
        row = with_exact_id(columns.shape(orjson.loads(record)))
        return {name: value for name, value in row.items() if value is not None}
    except orjson.JSONEncodeError:
        return BadInput("a value has no form in JSON")
    except BadInput as error:
        return error


def _spelt(value: Any) -> str:
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)
