"""Tables of plain text, which a terminal and a page both show."""

from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from ooc_stream.text import printable


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    names: int = 1
    """How many columns hold words; the rest hold numbers."""
    note: str = ""


def print_tables(console: Console, *tables: Table, style: str = "bold") -> None:
    """Leaves out a table with no rows. Names come from the data, so none is read as markup or as an escape code."""
    for title, header, rows, names, note in tables:
        if not rows:
            continue
        columns = (
            Column(Text(printable(name)), justify="left" if at < names else "right", overflow="fold")
            for at, name in enumerate(header)
        )
        grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for row in rows:
            grid.add_row(*(Text(printable(cell)) for cell in row))
        console.print(Text(f"\n{printable(title)}", style))
        console.print(grid)
        if note:
            console.print(Text(printable(note), "dim"))
