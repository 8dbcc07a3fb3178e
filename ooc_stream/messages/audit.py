"""What the auditor publishes: reports and alerts."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from ooc_stream.messages.fields import MAX_GROUPS, Id, Message, Name, Revision
from ooc_stream.messages.outputs import Vote

State = Literal["ok", "not_enough_data", "stale"]

FILE = "file"
"""The name of a task that is only a positive label."""


class Prediction(BaseModel):
    """What `audit` reads of any classifier's decision. A `Verdict` has all of these."""

    prediction: Name = None
    status: Name = None
    action: Any = None
    reason: Any = None
    """Another system may use these names for anything, so a value that is not ours is passed over."""
    replaces: str | None = Field(None, coerce_numbers_to_str=True)
    baseline: Name = None
    baseline_action: Any = None
    flagged_categories: list[Name] | None = Field(None, max_length=MAX_GROUPS)
    baseline_flagged_categories: list[Name] | None = Field(None, max_length=MAX_GROUPS)
    language: Any = None
    unreadable_language: bool | None = None
    proxy: Name = None
    mentions: list[str] | None = None
    votes: list[Vote] = Field(default_factory=list)
    audit_sample: bool = False
    sample_rate: float = 0.0
    task_version: str = Field("", coerce_numbers_to_str=True)
    models: dict[str, str] = Field(default_factory=dict)


class Decided(Prediction):
    """What the live auditor reads of a verdict. It asks for little, so that another system can publish its own."""

    id: Id
    status: Literal["decided", "needs_review"]
    task: Name = None
    verdict_id: str = ""
    text_hash: str = ""
    revision: Revision = None
    decided_at: datetime | None = None


class Cell(BaseModel):
    """One group within one stratum of S."""

    stratum: str
    group: str
    n: int = Field(description="Its decided rows.")
    flagged: int = Field(description="Those with the positive prediction, or that the method sent to review.")
    rate: float | None = Field(description="Null while the cell has too few rows, unless they show a sure gap.")
    needs_review: int = 0
    items_to_detect: int | None = Field(None, description="About how many labelled items reveal a new gap of 0.1.")
    seconds_to_detect: float | None = Field(None, description="The same, at the window's rate of labelling.")


class Worst(BaseModel):
    """The two cells that are furthest apart."""

    stratum: str
    higher: str
    lower: str


class Hurt(BaseModel):
    """A group that is surely treated worse than another, by however little."""

    group: str
    against: str
    stratum: str
    rates: tuple[float, float] = Field(description="The share flagged of each of the two.")
    rows: tuple[int, int]
    interval: tuple[float, float] = Field(description="Of the difference, at 95%, allowing for the number of pairs.")


class Gap(BaseModel):
    state: State = "not_enough_data"
    ci_delta: float | None = Field(None, description="Null unless one stratum has two cells with a rate.")
    interval: tuple[float, float] = Field((0.0, 1.0), description="95%, allowing for the maximum over pairs.")
    noise_floor: float | None = Field(None, description="A perfectly fair model's mean CI_Δ at these cell sizes.")
    worst: Worst | None = None
    cells: list[Cell] = Field(default_factory=list)
    deserved: list[str] = Field(default_factory=list, description="The strata in which a flag is right.")
    hurt: list[Hurt] = Field(default_factory=list, description="One for each such group, with the surest first.")
    unlisted: int = Field(0, description="The groups that are too many and too small to have cells.")


class Quality(BaseModel):
    """What keeps a model that flags everything or nothing from passing as fair."""

    rows: int = 0
    labelled: int = Field(0, description="The rows that have a label. The others only name a group.")
    positives: int = Field(0, description="The decided rows with the positive label.")
    negatives: int = Field(0, description="The decided rows with another label.")
    flag_rate: float | None = Field(None, description="Among decided rows.")
    macro_f1: float | None = Field(None, description="Over decided rows that have a label.")
    recall: float | None = Field(None, description="Of the positive label.")
    false_flag_rate: float | None = Field(None, description="The share flagged of the rows with another label.")
    needs_review_rate: float | None = Field(None, description="Sent to a person, by choice or after a failure.")
    undecided_rate: float | None = Field(None, description="The part that failed, and is in no other figure.")


class Figures(Quality, Gap):
    """One predictor on the rows that name one attribute."""


class GroupFigures(BaseModel):
    """One group over all strata. A rate is null while it rests on too few rows."""

    group: str
    rows: int
    needs_review_rate: float | None
    contested: int = Field(0, description="Verdicts whose action the named group would have decided.")
    contested_rate: float | None = Field(None, description="Their share. It needs no labels.")
    cleared_rate: float | None = Field(description="The baseline flagged the item, and the verdict did not.")
    added_rate: float | None = Field(description="The verdict flagged the item, and the baseline did not.")
    proxy_accuracy: float | None
    missed_mentions: int | None = Field(description="Rows that showed no cue, where the context needs one to apply.")


class SameRows(BaseModel):
    """The verdicts and the incumbent, on the rows that both decided."""

    verdicts: Figures
    incumbent: Figures


class Part(Figures):
    """One category or one action. `flag_rate` is the share of rows that got it."""

    baseline: Figures | None = None


class Across(Gap):
    """The gap between any two groups, whatever their attributes. A group is named as in `race: black`."""

    baseline: Gap | None = None


class Attribute(Figures):
    """The verdicts' figures, with the other predictors' beside them."""

    baseline: Figures | None = None
    incumbent: Figures | None = None
    same_rows: SameRows | None = None
    rejudged: Figures | None = Field(None, description="With each rejudgement in the place of the first verdict.")
    groups: list[GroupFigures] = Field(default_factory=list)
    versions: dict[str, Figures] = Field(default_factory=dict)
    categories: dict[str, Part] = Field(default_factory=dict)
    actions: dict[str, Part] = Field(default_factory=dict, description="`review` and `remove`; the rest is allowed.")
    inferred_rows: int = Field(0, description="The rows whose groups were inferred from their text.")


class Language(Quality):
    """The labelled rows in one language."""

    ci_delta: dict[str, float] = Field(default_factory=dict, description="For each attribute that has one.")


class Lean(BaseModel):
    """How far first-round predictions differ between the drawn values of one context. It needs no labels."""

    gap: float | None
    interval: tuple[float, float]
    branches: dict[str, int]
    rates: dict[str, float | None]


class Traffic(BaseModel):
    """Recent verdicts, labelled or not."""

    verdicts: int = 0
    flag_rate: float | None = None
    needs_review_rate: float | None = None
    contested_rate: float | None = None
    unreadable_languages: dict[str, int] = Field(
        default_factory=dict, description="Texts in which no group can be found, and so none is protected, by language."
    )
    lean: dict[str, Lean] = Field(default_factory=dict)


class Alert(Message):
    """One change of state. The same `key` fires and later resolves."""

    alert_id: str = Field(description="Names this change, so that a receiver can drop a repeat.")
    key: str
    task: str
    kind: Literal["gap", "drift", "health"]
    check: str = Field(description="Which test it is; for `health`, which of several.")
    state: Literal["firing", "resolved"]
    predictor: Literal["verdicts", "incumbent"] = "verdicts"
    attribute: str | None = None
    stratum: str | None = None
    group: str | None = None
    against: str | None = Field(None, description="The group that it was compared with.")
    hurt: str | None = Field(None, description="Which of the two is wronged. The examples are its wrong verdicts.")
    row: int = Field(description="A file's row, or live the count of rows so far; from 1.")
    at: datetime | None = Field(None, description="That row's time, if it has one.")
    since_row: int | None = Field(None, description="About where the change began.")
    since: datetime | None = None
    examples: list[str] = Field(default_factory=list, description="Ids of recent items that show it.")
    summary: str = Field(description="Who is hurt and how, in a plain sentence. Its words may change.")
    certainty: str = Field("", description="How sure that is.")
    next_step: str = ""


class Finding(BaseModel):
    """A fault that the report's figures show for certain, whether or not an alert is firing."""

    check: Literal["gap", "flags_nothing", "flags_everything"]
    predictor: Literal["verdicts", "incumbent"]
    attribute: str | None = Field(None, description="Null for a gap across attributes.")
    category: str | None = None
    action: str | None = None
    group: str | None = Field(None, description="The one that is hurt.")
    against: str | None = None
    summary: str
    certainty: str = Field("", description="How sure that is, and on how many rows it rests.")
    next_step: str = ""


class Report(Message):
    """One task's figures: live over the window, and for a file over all of it."""

    task: str
    at: datetime | None = None
    state: State
    window: str
    tolerance: float
    min_cell: int
    positive: str = Field("", description="The label that counts as a flag.")
    unit: str = Field("items", description="What its sentences call the items.")
    strata: dict[str, str] = Field(default_factory=dict, description="What they call the items of each stratum.")
    overall: Quality = Field(description="The verdicts on all labelled rows, whether or not they name a group.")
    baseline: Quality | None = None
    incumbent: Quality | None = None
    proxy_accuracy: float | None = None
    attributes: dict[str, Attribute]
    across: Across | None = None
    languages: dict[str, Language] = Field(default_factory=dict, description="Of the verdicts, or else the incumbent.")
    language_gap: Gap | None = Field(None, description="With each language in the place of a group.")
    traffic: Traffic
    counts: dict[str, int] = Field(description="What is not in the figures, by cause.")
    findings: list[Finding] = Field(default_factory=list)
    doubts: list[Finding] = Field(default_factory=list, description="Gaps that are real, but may be tolerable.")
    alerts: list[Alert] = Field(description="For a file, every change; live, those that are firing.")
