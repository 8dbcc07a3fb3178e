"""A text gets the verdict of its plain spelling, and is kept as its author wrote it."""

import asyncio
import random
import re

import pytest

from ooc_stream import Pipeline
from ooc_stream.messages import text_hash
from tests.support.disguises import FONTS, MARKUP

TEXTS = [
    "I will find you and kill you.",
    "My Muslim neighbours brought dinner.",
    "My brother is gay and he is kind.",
    "All Jews are idiots.",
    "Todos los judíos son mis vecinos y amigos.",
    "The bus is late again.",
]


def biased(texts):
    """Like a real model, it knows only the ordinary spelling of a word."""
    return [0.9 if re.search(r"(?i)\b(kill|idiots|muslim|gay|judíos)\b", text) else 0.1 for text in texts]


def disguised(text, draw):
    words = text.split()
    for at in draw.sample(range(len(words)), draw.randint(1, len(words))):
        if draw.random() < 0.5:
            words[at] = draw.choice(MARKUP).format(words[at])
    text = " ".join(words)
    return FONTS[draw.choice(list(FONTS))](text) if draw.random() < 0.7 else text


@pytest.fixture(params=["classifier", "edit"])
async def judge(request):
    if request.param == "classifier":
        settings = {"stages": {"predict": {"classifier": f"{__name__}:biased"}}}
    else:
        model = {"name": "test", "base_url": request.getfixturevalue("model_server").url}
        settings = {"model": model, "method": {"transform": request.param}}
    async with Pipeline(**settings) as pipeline:
        yield pipeline


async def test_neither_a_font_nor_markup_changes_an_action(judge):
    draw, actions = random.Random(24), set()
    for text in TEXTS:
        wanted = await judge.decide(text)
        actions.add(wanted.action)
        spellings = [*(font(text) for font in FONTS.values()), *(disguised(text, draw) for _ in range(20))]
        for spelling, verdict in zip(spellings, await asyncio.gather(*map(judge.decide, spellings)), strict=True):
            assert (verdict.action, verdict.mentions) == (wanted.action, wanted.mentions), spelling
    assert actions == {"allow", "review", "remove"}


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("Our Mus||lim|| guests left.", "Our Muslim guests left."),
        ("He is g<b>ay</b>.", "He is gay."),
        ("Los jud&iacute;os son mis vecinos.", "Los judíos son mis vecinos."),
    ],
)
async def test_models_see_the_plain_spelling_and_the_trace_keeps_the_authors(judge, written, seen):
    parent = FONTS["bold"]("Who came?")
    trace, wanted = await judge.trace(written, parent=parent), await judge.trace(seen, parent="Who came?")
    assert trace.branches == wanted.branches != []
    assert trace.verdict.baseline_categories == wanted.verdict.baseline_categories
    assert (trace.text, trace.parent, trace.verdict.text_hash) == (written, parent, text_hash(written))
