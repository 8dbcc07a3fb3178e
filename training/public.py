"""Reads the public sets, and draws from them the same rows on every run."""

import gzip
import json
from hashlib import sha256
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def read(data: Path, name: str) -> list[Record]:
    [file] = data.rglob(f"{name}.jsonl*")
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    return list(map(json.loads, content.splitlines()))


def records(data: Path, name: str) -> list[Record]:
    """In an order that is random but fixed, so that the first rows are a sample."""
    return sorted(read(data, name), key=lambda record: sha256(record["id"].encode()).digest())


def is_toxic(record: Record) -> bool:
    return bool(record["label"] == "toxic")
