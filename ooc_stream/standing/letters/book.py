"""The sentences that letters are made of, in each language, and the rules that they cite. They are read at start."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from ooc_stream.errors import SetupError
from ooc_stream.settings.letters import LetterSettings, Rule
from ooc_stream.settings.section import read_toml, suggestion

BLANK = re.compile(r"\{([^{}]*)\}")

Sentences = dict[str, str]

_USUAL_CATEGORIES = {
    "hate": ["identity_hate", "identity_attack", "hate", "hate/threatening"],
    "threat": ["threat", "violence", "harassment/threatening"],
    "insult": ["insult", "harassment"],
    "obscene": ["obscene", "profanity", "sexual", "sexual_explicit"],
    "spam": ["spam"],
    "abuse": ["toxic", "toxicity", "severe_toxic", "severe_toxicity"],
}


def read_sentences(settings: LetterSettings) -> dict[str, Sentences]:
    """By language. The team's take the place of ours one by one, and a language of its own must have them all."""
    book = dict(_built_in())
    if folder := settings.templates:
        if not (files := sorted(folder.glob("*.toml"))):
            raise SetupError(f"templates under [letters] names {folder}, which is no folder with a file like en.toml")
        for path in files:
            book[path.stem.lower()] = _checked(path, book.get(path.stem.lower(), {}) | read_toml(path))
    if settings.language not in book:
        raise SetupError(f"there are no letters in {settings.language!r}; {suggestion(settings.language, list(book))}")
    return book


def usual_rules(book: dict[str, Sentences]) -> dict[str, Rule]:
    """For a team that has written none. The gravest comes first."""
    return {
        key: Rule(name={language: own[f"reason_{key}"] for language, own in book.items()}, categories=categories)
        for key, categories in _USUAL_CATEGORIES.items()
    }


@cache
def _built_in() -> dict[str, Sentences]:
    return {path.stem: read_toml(path) for path in sorted(Path(__file__).with_name("templates").glob("*.toml"))}


def _checked(path: Path, own: dict[str, Any]) -> Sentences:
    english = _built_in()["en"]
    if not re.fullmatch(r"[A-Za-z]{2,3}", path.stem):
        raise SetupError(f"{path} must be named for its language's ISO 639 code, as de.toml is")
    for key, sentence in own.items():
        if key not in english:
            raise SetupError(f"{path}: unknown key {key!r}; {suggestion(key, list(english))}")
        if not isinstance(sentence, str) or (key.startswith("reason_") and not sentence.strip()):
            raise SetupError(f"{path}: {key} must be some words in quotes")
        if unknown := set(BLANK.findall(sentence)) - set(BLANK.findall(english[key])):
            raise SetupError(f"{path}: {key} cannot fill in {{{min(unknown)}}}; in English it is {english[key]!r}")
    if missing := [key for key in english if key not in own]:
        raise SetupError(f"{path} is in a language of your own, so it needs every key; it lacks {', '.join(missing)}")
    return own
