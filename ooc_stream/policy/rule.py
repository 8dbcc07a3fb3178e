"""The file that `calibrate` writes: numbers, and the names of what they were fitted for. It holds no item's text.

A file must mean the same in every later release. So a new field has a default that gives the old meaning.
"""

from collections.abc import Mapping
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal, Self

import orjson
from pydantic import Field, model_validator

from ooc_stream.errors import SetupError
from ooc_stream.settings.policy import Thresholds
from ooc_stream.settings.section import Section, added

MAX_BYTES = 600_000
"""The file travels inside its recipe, which must fit in one Kafka record."""

REFIT = "run `ooc-stream calibrate` again, or take `calibration` out of [policy]"

Mask = Literal["people", "marker", "none"]
"""What a rule reads for "Muslims": "people"; "minority people"; or the word itself, if the model is blind to it."""


class FittedFor(Section):
    """With any of these changed, the rule's inputs or its promises would mean something else."""

    predictor: str
    """The model's fingerprint. Format 1 has only its name."""
    task: str
    contexts: list[str]
    lexicons: str | None = added(None)
    """Format 1 has a hash of the cue lists. It binds nothing: a word that is added is masked as the others were."""
    prompts: str | None = None
    """A hash of what a server is asked."""
    policy: str
    """The thresholds that the configuration sets."""

    def require(self, present: "FittedFor", source: Path) -> None:
        """All but the predictor, which only a fingerprint can compare."""
        for name in "task", "contexts", "prompts", "policy":
            if (fitted := getattr(self, name)) != (now := getattr(present, name)):
                raise SetupError(f"{source} was fitted for the {name} {fitted!r}, not {now!r}; {REFIT}")


class Unit(Section):
    """Its value is `step` times the weighted sum of the standardised inputs, plus `bias`."""

    weights: list[Annotated[int, Field(ge=-999, le=999)]]
    step: float
    bias: float


class Head(Section):
    """Gives a text a margin, and flags it from 0 up.

    The margin is the first unit's value, which is the log-odds of the positive label, plus `bias`, plus the sigmoid of
    each further unit times its strength. Those see the words that come with a group, and even out the flags.
    """

    centre: list[float]
    scale: list[Annotated[float, Field(gt=0)]]
    units: list[Unit] = Field(min_length=1)
    strengths: list[float]
    bias: float
    offsets: dict[str, dict[str, float]] = Field(default_factory=dict)
    """Only with `--by-group`: added for each group that the text names, by attribute."""
    slope: float = Field(ge=0)
    intercept: float
    """With `slope`, turns a margin into the log-odds of the positive label."""
    remove_from: float | None = Field(ge=0, le=1)
    """A flagged text is removed from this probability up, and else reviewed."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        widths = {len(self.centre), len(self.scale), *(len(unit.weights) for unit in self.units)}
        if len(widths) > 1 or len(self.strengths) != len(self.units) - 1:
            raise ValueError("its lists differ in length")
        return self


class Rule(Section):
    """With no `head`, it only sets thresholds, and the method's own transform goes on protecting."""

    format: Literal[1, 2]
    fitted_for: FittedFor
    rows: int
    """How many labelled rows it was fitted on."""
    categories: list[str]
    """The scores that it reads, in order."""
    hidden_state: bool
    """Whether it also reads the classifier's own hidden state."""
    encoder: str | None
    """Or else the sentence encoder whose vector it reads."""
    example_scores: dict[str, float] = Field(default_factory=dict)
    """What a local classifier gave the task's example. Other scores show that it has changed under its name."""
    head: Head | None
    mask: Mask = added("people")
    thresholds: dict[str, Thresholds] = added({})
    """Those in force under it. They are stored, so that a later release's usual ones do not take their place."""
    spot_check_rate: float | None = added(None, ge=0, le=1)
    languages: list[str] = added([])
    """Those that the head has had enough labels in, or none for all. In any other, the thresholds decide."""
    seen: str = added("")
    """A Bloom filter of the texts that it was fitted on, so that it is not measured on them unawares."""

    @cached_property
    def version(self) -> str:
        return sha256(self.model_dump_json().encode()).hexdigest()[:12]

    def changed(self, **fields: object) -> Self:
        """Built anew, since `model_copy` would carry over the cached version."""
        return type(self).model_validate({name: getattr(self, name) for name in Rule.model_fields} | fields)

    def reads(self, language: str | None) -> bool:
        return not self.languages or language in self.languages

    def as_fitted(self, scores: Mapping[str, float]) -> Mapping[str, float]:
        """A model's only score is the same under any name."""
        lone = len(self.categories) == len(scores) == 1
        return dict(zip(self.categories, scores.values(), strict=True)) if lone else scores

    def require_scores(self, scores: Mapping[str, float]) -> None:
        scores = self.as_fitted(scores)
        if any(abs(scores.get(name, 2) - fitted) > 0.01 for name, fitted in self.example_scores.items()):
            raise SetupError(f"{self.fitted_for.predictor} has changed since its calibration was fitted; {REFIT}")


def read_rule(path: Path) -> Rule:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise SetupError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a calibration; {REFIT}")
        table = orjson.loads(content.removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise SetupError(f"cannot read the calibration {path} ({error.strerror}); check the path") from None
    except orjson.JSONDecodeError:
        table = None
    if not isinstance(table, dict) or "fitted_for" not in table:
        raise SetupError(f"{path} is not a whole file from `ooc-stream calibrate`; check the path, or fit it again")
    if table.get("format") not in (1, 2):
        raise SetupError(f"{path} is in a format that this release does not read; upgrade, or {REFIT}")
    return Rule.checked(table, str(path))
