"""The envelope that carries one item and all its branches from stage to stage. It never holds labels or groups."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from ooc_stream.messages.fields import Message
from ooc_stream.messages.place import Place
from ooc_stream.messages.reasons import WireHalt, WireVoid

Action = Literal["allow", "review", "remove"]


class Ruling(BaseModel):
    """What a calibration made of the masked text."""

    action: Action
    probability: float = Field(description="That a person would give the text the positive label.")
    flag_from: float = Field(description="The probability from which the calibration flags.")
    remove_from: float | None = Field(None, description="And from which it removes what it flags. Null for never.")
    by_group: bool = Field(False, description="Whether it has offsets, so that the named group may have decided.")


class Backup(BaseModel):
    """What the built-in model made of a text that another predictor was asked about."""

    model: str
    categories: dict[str, float]
    role: Literal["language", "passage"] | None = Field(
        None,
        description="`language`: it decided, since the predictor cannot read the text. "
        "`passage`: it chose the part that the predictor judged.",
    )
    passage: tuple[int, int] | None = Field(None, description="Where that part starts and ends in the plain text.")


class Usage(BaseModel):
    calls: int = 0
    repair_calls: int = Field(0, description="The calls, among all, that redrew a void answer.")
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = Field(0.0, description="In the currency of the configured prices.")


class Branch(BaseModel):
    """One draw of the contexts, on its way through abduct, act and predict."""

    contexts: dict[str, str] = Field(description="The drawn value of each context.")
    round: int = Field(1, description="The round of voting that opened it.")
    attempt: int = Field(0, description="How often it has been redrawn.")
    hidden: str | None = Field(None, description="Machine-written: the text with the contexts hidden.")
    rewrite: str | None = Field(None, description="Machine-written: the text with the drawn values shown.")
    parent: str | None = Field(None, description="Machine-written: the item's parent with the drawn values shown.")
    prediction: str | None = None
    score: float | None = Field(None, description="The highest probability of a category that counts.")
    scores: dict[str, float] = Field(default_factory=dict, description="The probability of each category.")
    ruling: Ruling | None = Field(None, exclude_if=lambda value: value is None)
    void: WireVoid | None = Field(None, description="Why the branch does not count.")
    repairs: list[str] = Field(default_factory=list, description="The kinds of repair that were made.")


class Envelope(Message):
    id: str
    text: str
    parent: str | None = None
    text_hash: str
    place: Place
    received_at: float = Field(description="Seconds since 1970; the deadline and the ledger's horizon count from it.")
    seen_at: float | None = Field(None, description="When intake first read it, by our own clock.")
    task: str
    recipe: str = Field(description="The version of the task and method settings that every stage uses for it.")
    metadata: Any = None
    replaces: str | None = None
    contexts: list[str] = Field(default_factory=list, description="The contexts that apply to this text.")
    mentions: list[str] = Field(default_factory=list, description="The contexts whose cues the text shows.")
    language: str | None = Field(None, description="The text's ISO 639 code, or `und` if it is too short to tell.")
    other_languages: list[str] = Field(
        default_factory=list, description="Those of single sentences.", exclude_if=lambda value: not value
    )
    unreadable_language: bool = Field(False, description="There is no lexicon for it, so its groups are not protected.")
    proxy: str | None = Field(None, description="The estimated S.")
    baseline: str | None = None
    baseline_score: float | None = None
    baseline_scores: dict[str, float] = Field(default_factory=dict)
    backup: Backup | None = Field(None, exclude_if=lambda value: value is None)
    slotted: str | None = Field(None, description="With `edit`: the text with a slot for each span that shows Z.")
    found: list[str] | None = Field(
        None,
        description="With `rewrite`: the words of the text that the model named as showing Z.",
        exclude_if=lambda value: value is None,
    )
    branches: list[Branch] = Field(default_factory=list)
    halted: WireHalt | None = Field(None, description="Why the item goes to review whatever its branches say.")
    models: dict[str, str] = Field(default_factory=dict)
    usage: Usage = Field(default_factory=Usage)
