"""The `[policy]` table."""

from typing import Self

from pydantic import Field, model_validator

from ooc_stream.settings.section import Section


class Thresholds(Section):
    """A category with neither is removed from `method.threshold` up."""

    review: float | None = Field(None, gt=0, le=1, description="From this probability up, a person decides.")
    remove: float | None = Field(None, gt=0, le=1, description="From this probability up, the item is removed.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.review and self.remove and self.review > self.remove:
            raise ValueError(f"review ({self.review}) is above remove ({self.remove}); lower it, or swap the two")
        return self


class PolicySettings(Section):
    calibration: str | None = Field(None, description="The path of a file from `calibrate`, for the main task.")
    spot_check_rate: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The share of all items that a person labels blind. The calibration's or the task's if unset.",
    )
    categories: dict[str, Thresholds] = Field(
        default_factory=dict,
        description="A table of `review` and `remove` for each category that counts. With none, all count.",
    )
