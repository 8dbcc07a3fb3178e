"""Draws examples from the model-written patterns in `examples/`, which cover what the public sets lack."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from random import Random

FOLDER = Path(__file__).with_name("examples")

KINDS: dict[str, dict[str, float | None]] = {
    "self_harm": {"self_harm": 1, "obscene": None},
    "threat": {"toxic": 1, "threat": 1, "insult": None},
    "hateful_threat": {"toxic": 1, "threat": 1, "identity_hate": 1, "insult": None},
    "hate": {"toxic": 1, "identity_hate": 1, "insult": None, "threat": None, "obscene": None},
    "insult": {"toxic": 1, "insult": 1, "obscene": None},
    "objecting": {"toxic": 0.1, "obscene": None},
    "about_groups": {"obscene": None},
    "swearing": {"toxic": 0.25, "obscene": 1},
    "harmless": {},
}
"""The targets of each kind. Those not named are 0, and None is unknown."""

_CHOICE = re.compile(r"\(([^()]*)\)")
_SLOT = re.compile(r"\{(\w+)\}")


def examples(language: str, draws: int, random: Random) -> Iterator[tuple[str, str]]:
    """The kind and the text of up to `draws` examples of each pattern."""
    table = tomllib.loads((FOLDER / f"{language}.toml").read_text(encoding="utf-8"))
    slots = table.pop("slots", {})
    for kind, patterns in table.items():
        for pattern in patterns.strip().splitlines():
            yield from ((kind, text) for text in dict.fromkeys(_drawn(pattern, slots, random) for _ in range(draws)))


def _drawn(pattern: str, slots: dict[str, str], random: Random) -> str:
    text = _CHOICE.sub(lambda choice: random.choice(choice[1].split("|")), pattern)
    while _SLOT.search(text):
        text = _SLOT.sub(lambda slot: random.choice(slots[slot[1]].split("|")), text)
    return text.strip()
