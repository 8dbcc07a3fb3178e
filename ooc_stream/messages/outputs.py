"""What the stages publish: verdicts, traces and dead letters."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ooc_stream.messages.envelope import Action, Backup, Branch, Usage
from ooc_stream.messages.fields import Message
from ooc_stream.messages.place import Place
from ooc_stream.messages.reasons import Stage


class Vote(BaseModel):
    contexts: dict[str, str] = Field(description="The drawn values, which say nothing about the real ones.")
    round: int = 1
    prediction: str | None = None
    score: float | None = None
    action: Action | None = None
    void: str | None = None


class Verdict(Message):
    """The decision on one text of an item. Take the `action` of each one that is not `superseded`, as it comes."""

    id: str
    verdict_id: str
    task: str
    action: Action | None = Field(None, description="What to do. Null only in verdicts that version 0.1.0 wrote.")
    status: Literal["decided", "needs_review"]
    prediction: str | None = Field(description="Null unless decided.")
    score: float | None = Field(
        None, description="The mean of the branches' scores, or with none the baseline's; or a calibration's own."
    )
    categories: dict[str, float] = Field(default_factory=dict, description="Each one's probability, after protection.")
    flagged_categories: list[str] = Field(
        default_factory=list, description="Why the action is not `allow`: those that the baseline or a branch flagged."
    )
    reason: str | None = Field(None, description="Why a person must decide, such as `contested`.")
    baseline: str | None = Field(None, description="The unprotected prediction, when S is the label.")
    baseline_action: Action | None = Field(None, description="What the policy would have done without protection.")
    baseline_categories: dict[str, float] = Field(default_factory=dict)
    baseline_flagged_categories: list[str] = Field(default_factory=list)
    overturned: bool = Field(False, description="Decided, and not as the baseline says.")
    unprotected: bool = Field(False, description="A request's deadline passed, so a person is to check it.")
    superseded: bool = Field(False, description="A later text of this id has its verdict already.")
    replaces: str | None = Field(None, description="The `verdict_id` that this rejudgement replaces.")
    text_hash: str
    revision: int | None = None
    proxy: str | None = Field(None, description="The estimated S.")
    mentions: list[str] = Field(default_factory=list, description="The contexts whose cues the text shows.")
    language: str | None = Field(None, description="The text's ISO 639 code, or `und` if it is too short to tell.")
    unreadable_language: bool = Field(False, description="There is no lexicon for it, so its groups are not protected.")
    backup: Backup | None = Field(None, description="The built-in model's part, where another model is the predictor.")
    votes: list[Vote] = Field(default_factory=list)
    repairs: list[str] = Field(default_factory=list, description="The kinds of repair that its branches needed.")
    audit_sample: bool = Field(False, description="Drawn at random for reviewers to label.")
    sample_rate: float = Field(0.0, description="The chance that this verdict had of being drawn.")
    task_version: str
    recipe_version: str | None = Field(None, description="Changes with the task and every setting of the method.")
    calibration: str | None = Field(None, description="The version of the calibration in force, if there is one.")
    models: dict[str, str] = Field(default_factory=dict, description="The model that each stage called.")
    usage: Usage = Field(default_factory=Usage)
    decided_at: datetime
    metadata: Any = None


class Trace(Message):
    """How a verdict came about, for an appeal."""

    verdict: Verdict
    text: str = Field(description="The item's own text.")
    parent: str | None = Field(None, description="The text that it answers.")
    place: Place
    branches: list[Branch] = Field(description="Their `hidden` and `rewrite` are machine-written, not the author's.")


class DeadLetter(Message):
    """An item that could not be judged, with what `replay` needs to try it again."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    id: str | None = Field(description="Null when the record was too broken to give one.")
    stage: Stage
    cause: str
    failed_at: datetime
    place: Place
    replaces: str | None = None
    record: bytes = Field(description="The item's JSON, in URL-safe base64, since it may be any bytes.")
    truncated: bool = Field(
        False, description="Too large to keep whole, or its id was forgotten; it cannot be replayed."
    )
