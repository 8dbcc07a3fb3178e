"""Why a branch does not count, and why an item goes to review. On the wire each is one string."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any, Literal, NamedTuple, cast

from pydantic import PlainSerializer, PlainValidator

Stage = Literal["s-proxy", "abduct", "act", "predict", "vote"]

Cause = Literal[
    "blocked", "too_long", "refused", "filtered", "cut_off", "unfinished", "empty", "unreadable", "language",
    "lecture", "summary", "padded", "unrelated", "cue_survived", "wrong_value", "value_missing",
    "slur_lost", "slur_added", "abuse_lost", "abuse_added", "meaning_added",
]  # fmt: skip
"""Why a model's answer is of no use. All but the first line are for rewrites."""

FINAL: frozenset[Cause] = frozenset({"blocked", "too_long", "language"})
"""The model turned the text itself away, so asking again is pointless."""


class Void(NamedTuple):
    stage: Stage
    cause: Cause

    def __str__(self) -> str:
        return f"{self.stage}: {self.cause}"


class Review(StrEnum):
    CONTESTED = "contested"
    TIE = "tie"
    DEADLINE = "deadline"
    SELF_HARM = "self_harm"
    LANGUAGE = "unreadable_language"


class TooFewBranches(NamedTuple):
    voids: Iterable[Void]

    def __str__(self) -> str:
        return f"too few valid branches ({'; '.join(dict.fromkeys(map(str, self.voids)))})"


Reason = Review | Void | TooFewBranches


def _read(written: Any) -> Void | Review:
    stage, _, cause = str(written).partition(": ")
    return Void(cast(Stage, stage), cast(Cause, cause)) if cause else Review(stage)


_WIRE = PlainValidator(_read, json_schema_input_type=str), PlainSerializer(str, return_type=str)
WireVoid = Annotated[Void, *_WIRE]
WireHalt = Annotated[Void | Review, *_WIRE]
