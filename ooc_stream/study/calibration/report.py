"""What `calibrate --json` prints."""

from collections import Counter
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from ooc_stream.method.recipe import Recipe
from ooc_stream.settings.policy import Thresholds
from ooc_stream.study.calibration.capacity import Capacity, Forecast
from ooc_stream.study.calibration.choice import Choice, Kind
from ooc_stream.study.calibration.examples import ALLOW, REMOVE
from ooc_stream.study.calibration.figures import Figures, Interval

_EXAMPLES = 4
_EXAMPLE_CHARS = 200
_ITEMS = 10_000
"""What a forecast is for, if a day's traffic is not known."""


class Example(BaseModel):
    id: str
    text: str
    probability: float


class Change(BaseModel):
    what: str
    rows: int
    removed: int
    examples: list[Example]


class CurvePoint(BaseModel):
    number: int
    figures: Figures
    faults: list[str]


class Report(BaseModel):
    kind: Kind = Field(description="A fitted rule; thresholds alone; or thresholds that only size the queue.")
    why_no_rule: str
    model: str
    rows: int = Field(description="The labelled rows that it learnt from.")
    labels: dict[str, int] = Field(description="How many of them were `given`, or came from a `spot_check` or `queue`.")
    measured_rows: int = Field(description="Those that are a fair sample.")
    abusive_rows: int = Field(description="Those of the fair sample that have the positive label.")
    traffic_rows: int = Field(description="The rows, with or without labels, that size the queue.")
    positive: str
    point: int | None
    faults: list[str] = Field(description="With any, nothing was written.")
    judgement: Literal["pass", "fail", "too_early"] = Field(description="As `compare` would judge these rows.")
    losses: list[str] = Field(description="Why it fails, if it does.")
    fairer: bool
    before: Figures | None = Field(description="Null, like `after`, if the fair sample is too small.")
    after: Figures | None
    gain: Interval | None
    thresholds: dict[str, Thresholds]
    spot_check_rate: float
    per_day: bool = Field(description="Whether the forecasts are for a day.")
    today: Forecast
    forecast: Forecast
    others: dict[str, Forecast] = Field(description="What other limits would give, by the flags that set them.")
    changes: list[Change]
    curve: list[CurvePoint]
    notes: list[str]
    calibration: str | None = Field(None, description="The version that verdicts will name.")

    @classmethod
    def of(cls, choice: Choice, capacity: Capacity, recipe: Recipe, notes: list[str]) -> Self:
        examples, found, positive = choice.examples, choice.found, recipe.task.positive

        def forecast(actions: np.ndarray, rate: float = capacity.spot_check_rate) -> Forecast:
            return Forecast.of(examples, actions, capacity.items_per_day or _ITEMS, rate, bool(found))

        flags, were, harmless = choice.actions != ALLOW, examples.today != ALLOW, examples.labelled & ~examples.positive
        changes = {
            "harmless rows that it newly flags": flags & ~were & harmless,
            f"{positive} rows that it newly clears": were & ~flags & examples.positive,
            f"{positive} rows that it newly flags": flags & ~were & examples.positive,
            "harmless rows that it newly clears": were & ~flags & harmless,
        }
        return cls(
            kind=choice.kind,
            why_no_rule=choice.why_no_rule,
            model=choice.rule.fitted_for.predictor.partition("#")[0],
            rows=examples.labelled.sum(),
            labels=Counter(row.source for row in examples.rows if row.label),
            measured_rows=examples.fair.sum(),
            abusive_rows=(examples.fair & examples.positive).sum(),
            traffic_rows=np.count_nonzero(examples.traffic),
            positive=positive,
            point=choice.point,
            faults=choice.faults,
            judgement=found.judgement.result if found else "too_early",
            losses=choice.losses,
            fairer=bool(found and found.fairer),
            before=choice.yardstick and choice.yardstick.today,
            after=found and found.figures,
            gain=found and found.gain,
            thresholds=choice.rule.thresholds,
            spot_check_rate=capacity.spot_check_rate,
            per_day=bool(capacity.items_per_day),
            today=forecast(examples.today, recipe.task.sampling.rate),
            forecast=forecast(choice.actions),
            others={flags: forecast(actions) for flags, actions in choice.others.items()},
            changes=[_change(what, np.flatnonzero(chosen), choice) for what, chosen in changes.items()],
            curve=[CurvePoint(number=at.number, figures=at.found.figures, faults=at.faults) for at in choice.points],
            notes=notes,
        )


def _change(what: str, chosen: np.ndarray, choice: Choice) -> Change:
    """The rows are in a random order, so the first are fair examples."""
    rows = choice.examples.rows
    examples = [
        Example(id=rows[at].id, text=_short(rows[at].text), probability=choice.probability[at])
        for at in chosen[:_EXAMPLES]
    ]
    return Change(what=what, rows=len(chosen), removed=(choice.actions[chosen] == REMOVE).sum(), examples=examples)


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text[:_EXAMPLE_CHARS] + "..." * (len(text) > _EXAMPLE_CHARS)
