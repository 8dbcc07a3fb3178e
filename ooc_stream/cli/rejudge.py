"""`rejudge`: judges comments again, as the workers are now configured. It leaves alone what a person has decided."""

import asyncio
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import AsyncIterator

from ooc_stream.errors import BadInput, ItemFailed, SetupError
from ooc_stream.kafka.publishing import publishing
from ooc_stream.kafka.recorder.rejudging import Chosen, Selection
from ooc_stream.kafka.state.traces import NO_TRACE
from ooc_stream.messages import Origin
from ooc_stream.runtime.bus import entering_again
from ooc_stream.settings import Settings
from ooc_stream.text import printable

_LEFT = {
    "person": "a person has decided on them, or must see their edit",
    "failed": "they could not be judged; `ooc-stream replay` tries those again",
    "no text": "their texts are no longer kept",
}


async def run(args: Namespace, settings: Settings) -> int:
    ids = {each.strip() for each in (sys.stdin if args.ids == ["-"] else args.ids)} - {""}
    conditions = {name: value for name in ("version", "since", "until") if (value := vars(args)[name])}
    if not (args.ids or conditions):
        raise SetupError("say which comments to judge again: give their ids, --version, --since or --until")
    if not settings.kafka.traces:
        raise SetupError("the texts to judge again come from the traces; set traces = true under [kafka]")
    if args.ids and not ids:
        return 0
    selection = Selection(ids, **conditions)
    if selection.since >= selection.until:
        raise SetupError("--since must be earlier than --until, as in --since 3d --until 1d")
    count = await (_try if args.dry_run else _send)(settings, selection.parts(settings))
    for obstacle, left in selection.left.items():
        _say(f"left {left:,} alone: {_LEFT[obstacle]}")
    for item_id in sorted(missing := ids - selection.found):
        _say(f"{item_id} {NO_TRACE}")
    if args.version and not (count or selection.left):
        _say(
            "no standing verdict has that recipe_version, task_version, calibration or model; see `ooc-stream explain`"
        )
    return int(bool(missing or (ids and selection.left.keys() - {"person"})))


async def _send(settings: Settings, parts: AsyncIterator[list[Chosen]]) -> int:
    """Each text keeps its place among its id's edits."""
    count = 0
    async with publishing(settings) as publish:
        async for part in parts:
            for each in part:
                origin = Origin(place=each.trace.place, replaces=each.trace.verdict.verdict_id)
                await publish(entering_again(each.trace.verdict.id, each.item.model_dump_json().encode(), origin))
            count += len(part)
    _say(f"sent {count:,} to be judged again")
    return count


async def _try(settings: Settings, parts: AsyncIterator[list[Chosen]]) -> int:
    """Judges them in this process, and prints each that would change."""
    from ooc_stream.pipeline import Pipeline

    async def action_of(chosen: Chosen) -> str:
        try:
            return chosen.after((await pipeline.decide(chosen.item)).action or "review")
        except (BadInput, ItemFailed):
            return chosen.action  # A rejudgement that fails leaves the verdict standing.

    count, changes = 0, Counter[str]()
    async with Pipeline(settings) as pipeline:
        async for part in parts:
            for each, action in zip(part, await asyncio.gather(*map(action_of, part)), strict=True):
                if action != each.action:
                    changes[change := f"{each.action} -> {action}"] += 1
                    print(printable(f"{each.trace.verdict.id}  {change}"))
            count += len(part)
    kinds = "".join(f"\n  {change}: {number:,}" for change, number in changes.most_common())
    print(f"with this configuration, {changes.total():,} of {count:,} would change{kinds}", file=sys.stderr)
    _say("nothing was sent; leave out --dry-run to do it")
    return count


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
