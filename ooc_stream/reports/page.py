"""The frame of every report's page: one HTML file with no script and no outside resource."""

import re
from functools import cache
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ooc_stream.reports import words
from ooc_stream.text import printable

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
STYLE = Markup((files("ooc_stream.reports") / "templates" / "page.css").read_text("utf-8"))
"""For what lies in `.sheet`. The page round it sets the colours --ink, --soft, --rule, --card, --bad and --good."""


def render(package: str, template: str, /, **values: object) -> str:
    """Fills one of a package's templates, which may extend `frame.html` and import `parts.html`."""
    return _templates(package).get_template(template).render(values)


def coded(sentence: str) -> Markup:
    """A sentence with its `commands` set as code."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(printable(sentence)))))


@cache
def _templates(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package, "."), PackageLoader("ooc_stream.reports")])
    found = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
    found.filters |= {"printable": printable, "coded": coded, "shortened": words.shortened, "share": words.share}
    found.globals |= {"policy": POLICY, "sheet_style": STYLE}
    return found
