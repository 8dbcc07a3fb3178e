"""The `[letters]` table: the team's rules, and what an author is told about them."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from ooc_stream.settings.section import Section

MAX_RULES = 9
"""Each has a digit as its key."""

Language = Annotated[str, Field(pattern=r"^[A-Za-z]{2,3}$"), AfterValidator(str.lower)]
_Words = Annotated[str, Field(pattern=r"\S", max_length=500)]
_Link = Annotated[str, Field(pattern=r"^(https?://|mailto:)\S+$")]


class Rule(Section):
    name: _Words | Annotated[dict[Language, _Words], Field(min_length=1)] = Field(
        description="What the author is told: one wording, or one for each language."
    )
    url: _Link | None = Field(None, description="Where it is published; `rules_url` if unset.")
    categories: list[str] = Field(
        default_factory=list, description="The model's categories whose removals fall under this rule."
    )


class LetterSettings(Section):
    rules: dict[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], Rule] = Field(
        default_factory=dict,
        max_length=MAX_RULES,
        description="Up to nine [rules of your own](console.md#rules-and-letters), which moderators give as reasons.",
    )
    rules_url: _Link | None = Field(None, description="Where your rules are published.")
    appeal_url: _Link | None = Field(None, description="Where an author appeals. `{id}` becomes the comment's id.")
    language: Language = Field("en", description="The letter's language when the comment's is unknown or has no text.")
    templates: Path | None = Field(
        None, description="A folder of files such as `de.toml`, whose sentences replace the built-in ones."
    )
