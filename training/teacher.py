"""toxic-bert as a teacher, for the categories that a public set has no label for.

Its two known faults are kept from the pupil. It reads a text whose groups are masked, since it flags their names. And
it reads the text without casual swearing, since it takes that, and with it African-American English, for abuse.
"""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from ooc_stream import mentions
from ooc_stream.predictors.hf import runtimes

NAME = "unitary/toxic-bert"

_CASUAL = [
    (re.compile(rf"\b(?:{words})\b", re.IGNORECASE), milder)
    for words, milder in {
        r"(?:mother|mutha)?f+u+c?k+in[g']?|f\*+ing|(?:god ?)?damn(?:ed|it)?|bloody|the fuck|the hell|wtf|tf|af": "",
        r"as (?:fuck|hell|shit)|lmf?ao+|(?<=\w\w[ -])(?<!your )(?<!an )(?<!my )ass(?= \w)": "",
        r"(?<!piece of )(?<!eat )(?<!full of )(?:bull)?shit+|crap": "stuff",
        r"shitty|crappy|fucked up": "bad",
        r"pissed(?: off)?": "angry",
        r"(?<=give a )fuck": "thought",
        r"ni(?:gg|cc|qq)(?:a|ah|uh)[sz]?": "friend",
    }.items()
]


def milder(text: str) -> str:
    for swearing, replacement in _CASUAL:
        text = swearing.sub(replacement, text)
    return text


def scores(texts: Iterable[str], cache: Path) -> dict[str, dict[str, float]]:
    """What it teaches, by text and category."""
    return _scored(texts, cache, lambda text: milder(mentions.mask(text)), 96)


def plain_scores(texts: Iterable[str], work: Path) -> dict[str, dict[str, float]]:
    """What it says of the texts as they are, to measure our model against."""
    return _scored(texts, work / "toxic-bert.jsonl", str, 512)


def _scored(texts: Iterable[str], cache: Path, show: Callable[[str], str], longest: int) -> dict[str, dict[str, float]]:
    """By text and category. Each batch is added to the cache as it ends."""
    lines = cache.read_text().splitlines(keepends=True) if cache.exists() else []
    known = dict(json.loads(line) for line in lines if line.endswith("\n"))
    texts = list(dict.fromkeys(texts))
    if missing := [text for text in texts if text not in known]:
        files, config, tokenizer = runtimes.find(NAME, int8=True)
        forward = runtimes.load(NAME, files, config, classifies=True, int8=True)
        tokens = tokenizer(list(map(show, missing)), truncation=True, max_length=longest)["input_ids"]
        order = sorted(range(len(missing)), key=lambda row: len(tokens[row]))
        with cache.open("w") as file:
            file.writelines(json.dumps(pair) + "\n" for pair in known.items())
            for start in range(0, len(order), 16):
                rows = order[start : start + 16]
                ids = np.array([tokens[row] + [0] * (len(tokens[rows[-1]]) - len(tokens[row])) for row in rows])
                logits = forward({"input_ids": ids, "attention_mask": ids > 0, "kept": np.array([1])})["logits"]
                for row, own in zip(rows, 1 / (1 + np.exp(-logits)), strict=True):
                    known[missing[row]] = {config.id2label[at]: round(float(p), 6) for at, p in enumerate(own)}
                    file.write(json.dumps([missing[row], known[missing[row]]]) + "\n")
    return {text: known[text] for text in texts}
