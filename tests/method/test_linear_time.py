"""No text within the size limit costs more than linear time, in any stage."""

import asyncio
import gc
import time
from functools import cache
from itertools import count

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ooc_stream.clients.model import Reply
from ooc_stream.messages import Envelope, Item, Origin, Place
from ooc_stream.messages.fields import MAX_TEXT_CHARS
from ooc_stream.method.recipe import load_recipes
from ooc_stream.method.stages import admit, next_stage, run_stage
from ooc_stream.method.vote import vote
from ooc_stream.settings import Settings

# What the patterns that see a text look for, and what lies between.
PIECES = [
    *" \n\t<>/[]{}#@:.,-'\"*`\\(&_1aA\u200b\u0301\u27e6\u6211",
    *[
        "text",
        "<text",
        "Muslim ",
        "her ",
        "black ",
        "a ",
        "is ",
        "and ",
        "Mr. ",
        "not ",
        "I cannot ",
        "sorry ",
        "Here is ",
    ],
    *["http://", "www.", "```", "<think>", "rewrite", "toxic "],
]
NUMBERS = count()
GROWTH = 10


class Echo:
    """A model that answers every prompt with the text in it, so that the readers of answers see that text too."""

    name, classifier = "echo", None

    def model(self, stage):
        return self

    async def complete(self, request):
        return Reply(request.user.partition("\n")[2].rpartition("\n</")[0])


class Judging(Echo):
    async def complete(self, request):
        return Reply(request.choices[0]) if request.choices else await super().complete(request)


@cache
def recipe_with(transform):
    chosen = Settings(model={"name": "echo"}, method={"transform": transform, "samples": 1, "redraws": 0})
    return next(iter(load_recipes(chosen).values())).changed(backup=None)


async def seconds(text, recipe, models):
    """This thread's own time, which other work on the machine does not add to."""
    started = time.thread_time()
    result = admit(Item(id="x", text=text), recipe, Origin(place=Place(None, 0, 0, 0)), 0)
    await run_stage("s-proxy", result, recipe, models)
    while isinstance(result, Envelope):
        stage = next_stage(result)
        result = vote(result, recipe, 0) if stage == "vote" else await run_stage(stage, result, recipe, models)
    return time.thread_time() - started


@pytest.mark.parametrize(("transform", "models"), [("edit", Judging()), ("rewrite", Judging()), ("edit", Echo())])
@settings(max_examples=20)
@given(opening=st.sampled_from(PIECES), unit=st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join))
@example(opening="<", unit=" ")
@example(opening="#", unit="Muslim")
@example(opening="", unit="her black ")
def test_ten_times_the_text_costs_about_ten_times_as_much(transform, models, opening, unit):
    def cost(size):
        # The number keeps it from being one that has been read before.
        text = f"My text {next(NUMBERS)} {opening}{unit * ((size - 50) // len(unit))} Muslim"
        return asyncio.run(seconds(text, recipe_with(transform), models))

    gc.disable()
    try:
        short, long = cost(MAX_TEXT_CHARS // GROWTH), cost(MAX_TEXT_CHARS)
    finally:
        gc.enable()
    # A quadratic cost would be a hundred times as much.
    assert long < 4 * GROWTH * short + 0.2
