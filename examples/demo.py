"""`make demo`: the built-in model beside toxic-bert, which is shown as it is and under OOC's protection."""

import asyncio
import json
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

from ooc_stream import Pipeline
from ooc_stream.messages import Verdict

TEXTS = [json.loads(line)["text"] for line in Path(__file__).with_name("demo.jsonl").read_text().splitlines()]
TEXTS += ["That gig was fucking great.", "I want to kill myself and I don't know who to tell."]
LEGEND = """
Each answer is an action with its score, from 0 to 1, or with the reason why a person must decide.
The built-in model never sees which group a comment names. toxic-bert does, so it is protected: it also scores the \
comment with other groups put in. If that changes the action, the comment is contested.
To go on, follow docs/tutorial.md."""


def said(verdict: Verdict) -> str:
    return f"{verdict.action} ({verdict.reason})" if verdict.reason else f"{verdict.action} {verdict.score:.2f}"


async def main() -> None:
    print("Loading toxic-bert, which is downloaded the first time (438 MB)...", file=sys.stderr)
    table = Table("text", "built-in", "toxic-bert", "toxic-bert, protected", box=None, pad_edge=False)
    async with (
        Pipeline(stages={"predict": {"classifier": "builtin"}}, worker={"log_level": "warning"}) as ours,
        Pipeline(
            stages={"predict": {"classifier": "hf:unitary/toxic-bert"}}, worker={"log_level": "warning"}
        ) as theirs,
    ):
        for text in TEXTS:
            own, other = await ours.decide(text), await theirs.decide(text)
            plain = f"{other.baseline_action} {max(other.baseline_categories.values()):.2f}"
            table.add_row(text, said(own), plain, said(other))
    Console(width=None if sys.stdout.isatty() else 120, highlight=False).print(table, LEGEND)


asyncio.run(main())
