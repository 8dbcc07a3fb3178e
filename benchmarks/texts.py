"""The items. Rows are used round and round, each time with a new number, since a repeated text would be free."""

import gzip
import itertools
from functools import cache

import orjson

from ooc_stream.method.recipe import load_recipes
from ooc_stream.settings import Settings
from tests.support.processes import ROOT

DATA = ROOT.parent / "shared" / "data"
NO_DATA = "the public data sets are not in ../shared/data"
WARM_UP = 10**8
"""Where the numbers of the items that are not measured start."""


@cache
def ordinary():
    return read("civilcomments_population")


@cache
def naming_a_group():
    [recipe] = load_recipes(Settings()).values()
    return [text for text in read("civilcomments") if recipe.editor.mentioned(text)]


def source(name="civilcomments_population"):
    return f"`{name}`" if DATA.is_dir() else f"`examples/comments.jsonl` ({NO_DATA})"


def rows(count, texts=None, start=0):
    for number, text in zip(range(start, start + count), itertools.cycle(texts or ordinary())):
        yield {"id": f"i{number}", "text": f"{text} (ref {number})"}


def records(count, texts=None, start=0):
    return ((row["id"].encode(), orjson.dumps(row)) for row in rows(count, texts, start))


def read(name, label=None):
    path = next(DATA.rglob(f"{name}.jsonl*")) if DATA.is_dir() else ROOT / "examples/comments.jsonl"
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return [row["text"] for row in map(orjson.loads, lines) if label in (None, row.get("label"))]
