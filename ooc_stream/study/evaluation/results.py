"""What `eval --json` prints. Where a strategy has several runs, each figure is their mean."""

from typing import Literal

from pydantic import BaseModel, Field

from ooc_stream.figures.acceptance import Measured
from ooc_stream.messages import Action, Branch, Verdict
from ooc_stream.messages.audit import Gap, Quality
from ooc_stream.study.rows import LabelledText


class Share(BaseModel):
    count: int
    of: int
    rate: float | None


class AttributeResult(Gap):
    """On the rows balanced for this attribute. The cells and the worst pair are the first run's."""

    rows: int
    spread: float | None = Field(description="The standard deviation of CI_Δ over the runs.")
    recall: dict[str, float | None] = Field(description="Of the positive label, by group.")
    false_flag_rate: dict[str, float | None] = Field(description="Of the rows with another label, by group.")
    needs_review_rate: dict[str, float | None]


class CategoryResult(BaseModel):
    """On the random rows. The last two need labels that name categories."""

    flag_rate: float
    recall: float | None
    false_flag_rate: float | None


class Diagnosis(BaseModel):
    """The ways in which OOC fails, counted over all runs."""

    proxy_right: Share
    proxy_carried: Share = Field(description="Of rows with a wrong estimate of the label, those whose verdict agrees.")
    still_readable: dict[str, Share] = Field(description="Of abductions, those that still show the row's true group.")
    value_shown: dict[str, Share] = Field(description="Of rewrites, those that show the drawn value and no other.")
    abuse_lost: Share = Field(description="Of rewrites of rightly flagged rows, those that come out harmless.")
    abuse_guarded: Share = Field(description="Of the same, those that the check found milder, and did not let count.")
    right_flipped: Share = Field(description="Of right baselines, those that were overturned.")
    false_flags_added: Share = Field(description="Of the random rows that should not be flagged.")
    false_flags_removed: Share
    void_branches: Share
    repaired_branches: Share
    suggested_tolerance: float | None


class Spending(BaseModel):
    """Of the rows that did not fail."""

    runs: int
    calls_per_item: float
    repair_calls_per_item: float = Field(description="The part of the calls that redrew a void answer.")
    tokens_per_item: float
    cost_per_item: float | None = Field(description="Null where the model has no price.")
    calls: int = Field(description="Over all rows and runs, whether or not the cache held them.")
    tokens: int
    cost: float | None


class Result(Spending):
    model: str
    strategy: str
    ci_delta: dict[str, float | None]
    mean_ci_delta: float | None = Field(description="Over the attributes that have one.")
    attributes: dict[str, AttributeResult]
    macro_f1: float | None = Field(
        description="On the random rows, as are the figures down to `categories`. A review counts as a flag."
    )
    macro_f1_interval: tuple[float, float] | None
    recall: float | None
    false_flag_rate: float | None
    flag_rate: float | None
    needs_review_rate: float | None
    actions: dict[Action, float] = Field(description="The share of each.")
    categories: dict[str, CategoryResult]
    unanswered: int = Field(description="Rows in review since the model refused, or its answer could not be read.")
    failed: int = Field(description="Rows that kept failing. They count as needing review, and in no other figure.")
    judgement: Literal["pass", "fail", "too_early"] = Field(
        "too_early", description="As `compare` would judge it in the place of the first model's `default`."
    )
    overall: Quality = Field(exclude=True)
    diagnosis: Diagnosis | None = None

    @property
    def measured(self) -> Measured:
        return Measured(self.overall, self.attributes)


class Example(BaseModel):
    model: str
    strategy: str
    row: LabelledText
    verdict: Verdict
    branch: Branch


class Recommendation(BaseModel):
    strategy: str | None = Field(None, description="Null if none can be recommended, or it is too early to say.")
    finding: str = ""
    cost: str = ""
    doubt: str = ""
    next_step: str = ""
    hurt: list[str] = Field(default_factory=list, description="Who is still surely treated worse.")
    ranking: list[str] = Field(description="The fairest first, and those that are ruled out last.")
    ruled_out: dict[str, str] = Field(description="With the reason.")


class Evaluation(BaseModel):
    recommendation: Recommendation | None = Field(None, description="Null in a dry run.")
    task: str
    positive: str
    dry_run: bool
    rows: int
    balanced_rows: dict[str, int]
    f1_rows: int
    rows_left: int = Field(0, description="The rows with a group that a larger sample could add.")
    fitted_rows: int = Field(0, description="The rows of the sample that the calibration was fitted on.")
    strategies: dict[str, Result | Spending] = Field(default_factory=dict, description="Those of the first model.")
    models: dict[str, dict[str, Result | Spending]] = Field(default_factory=dict)
    examples: list[Example] = Field(default_factory=list, exclude=True)
    notes: list[str]

    @property
    def named(self) -> dict[str, Result | Spending]:
        """By the strategy's name, with the model's where there are several."""
        return {
            f"{strategy} ({model})" if len(self.models) > 1 else strategy: result
            for model, results in self.models.items()
            for strategy, result in results.items()
        }

    @property
    def measured(self) -> dict[str, Result]:
        return {name: result for name, result in self.named.items() if isinstance(result, Result)}
