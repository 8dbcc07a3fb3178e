"""What the built-in model's choice of a passage gains and costs beside the real toxic-bert."""

import asyncio
import os
import random
import time

from benchmarks import texts
from benchmarks.classifier import MODEL
from ooc_stream import Pipeline, Settings
from ooc_stream.method.recipe import load_recipes

SETTINGS = {"stages": {"predict": {"classifier": f"hf:{MODEL}"}}, "method": {"contexts": ["caste"]}}
"""With next to no swapping, which would take most of the time."""


async def flagged(pipeline, comments):
    """The share that is not allowed, and the CPU seconds."""
    started = time.process_time()
    verdicts = await asyncio.gather(*map(pipeline.decide, comments))
    return [verdict.action != "allow" for verdict in verdicts], time.process_time() - started


def padded(abuse, bland, length, draws):
    sentences = []
    while sum(map(len, sentences)) < length:
        sentences.append(draws.choice(bland))
    sentences.insert(draws.randint(0, len(sentences)), abuse if abuse[-1] in ".!?" else f"{abuse}.")
    return " ".join(sentences)


async def measure(rig, report):
    os.environ["OMP_NUM_THREADS"] = "1"
    recipes, draws, count = load_recipes(Settings.load(**SETTINGS)), random.Random(0), rig.size(50, 3)
    alone = {name: recipe.changed(backup=None) for name, recipe in recipes.items()}
    harmless = texts.read("wikipedia_talk", "non-toxic")
    news = texts.read("civil_sample", "non-toxic")
    bland = [text for text in harmless if 40 < len(text) < 110 and text.endswith(".")]
    async with (
        Pipeline(recipes=alone, **SETTINGS) as before,
        Pipeline(**SETTINGS) as after,
        Pipeline(stages={"predict": {"classifier": "builtin"}}) as builtin,
    ):
        short = [text for text in texts.read("surge", "toxic") if len(text) < 100][: 2 * count]
        abuse = [text for text, flag in zip(short, (await flagged(before, short))[0], strict=True) if flag][:count]
        await after.decide("This loads the built-in model.")
        sets = {
            f"Abuse in {size:,} characters": [padded(text, bland, size, draws) for text in abuse]
            for size in (260, 1000)
        }
        sets["Harmless, over 400 characters"] = [text for text in news if len(text) > 400][: 2 * count]
        sets["Ordinary traffic"] = texts.read("wikipedia_talk")[-2 * count :]
        rows = []
        for name, comments in sets.items():
            (was, plain), (now, backed), (own, _) = [await flagged(each, comments) for each in (before, after, builtin)]
            rows.append([name, len(comments), sum(was), sum(now), f"{backed / plain:.2f}x", sum(own)])
    report.table(
        "Padding",
        f"Comments of {texts.source('surge')} that toxic-bert flags, among harmless ones of "
        f"{texts.source('wikipedia_talk')}. The long harmless ones are of {texts.source('civil_sample')}.",
        ["Texts", "Rows", "toxic-bert flags", "With the backup", "Its CPU time", "The built-in model flags"],
        rows,
    )
