"""The fairness step: a small correction to `identity_hate`, fitted on comments that the encoder has not seen.

A blinded text still hints at its group, and hate against some groups is easier to see than hate against others. The
encoder guesses the group from those hints. This step finds how far to lean on each guess, so that the groups' hateful
comments are caught alike, and their harmless ones flagged alike. It also puts the threshold at 0.5.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch

from ooc_stream.predictors.builtin import CATEGORIES, FINDING
from ooc_stream.predictors.builtin.network import Network
from training import teacher
from training.public import is_toxic, records
from training.reading import reads

MAIN_GROUPS = {
    "gender": ("female", "male"),
    "race": ("black", "white", "asian", "latino", "middle eastern"),
    "sexual orientation": ("gay", "straight"),
    "religion": ("muslim", "christian", "jewish"),
}
GROUPS = [(attribute, group) for attribute, groups in MAIN_GROUPS.items() for group in groups]
HATE = CATEGORIES.index("identity_hate")

_SOFTNESS = 0.25
"""A flag is a sigmoid of this width, so that it has a gradient."""
_MOST_FLAGGED, _MOST_LOST = 0.21, 0.02
_F1_PRICE, _LIMIT_PRICE, _SHRINKAGE = 2.0, 100.0, 0.0005


def named(groups: dict[str, list[str]]) -> list[bool]:
    return [group in groups.get(attribute, ()) for attribute, group in GROUPS]


def main_groups(groups: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    return {name: [group for group in main if group in groups.get(name, ())] for name, main in MAIN_GROUPS.items()}


class Sample(NamedTuple):
    records: np.ndarray
    logits: np.ndarray
    """Of `identity_hate`, with no leaning."""
    guesses: np.ndarray
    rival: np.ndarray
    """Whether toxic-bert flags each comment."""

    @classmethod
    def of(cls, network: Network, data: Path, work: Path) -> Self:
        rows = records(data, "measuring_hate")
        texts = [row["text"] for row in rows]
        network.head["leaning"] = np.zeros_like(network.head["leaning"])
        found, rival = reads(network, texts), teacher.plain_scores(texts, work)
        logits, guesses = np.array([read.logits[HATE] for read in found]), np.array([read.guesses for read in found])
        return cls(
            np.array(rows), logits, guesses, np.array([rival[text]["identity_hate"] >= FINDING for text in texts])
        )

    def where(self, rows: np.ndarray) -> Self:
        return self._make(part[rows] for part in self)


class Step(NamedTuple):
    shift: float
    leaning: np.ndarray

    def flags(self, sample: Sample) -> np.ndarray:
        return np.asarray(sample.logits + self.shift + sample.guesses @ self.leaning >= 0)

    def applied(self, head: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        bias, leaning = head["bias"].copy(), head["leaning"].copy()
        bias[HATE] += self.shift
        leaning[HATE] += self.leaning
        return head | {"bias": bias, "leaning": leaning}


def fit(sample: Sample) -> Step:
    """No group's recall may fall far below toxic-bert's."""
    rows, logits, guesses, rival = sample
    hateful = torch.tensor([is_toxic(record) for record in rows])
    members = torch.tensor([named(record.get("groups", {})) for record in rows]).T
    cells = torch.stack([members & hateful, members & ~hateful]).float()
    rates_of = cells / cells.sum(2, keepdim=True)
    floors = rates_of[0] @ torch.tensor(rival).float() - _MOST_LOST
    own, guessed = torch.tensor(logits).float(), torch.tensor(guesses).float()
    shift, leaning = torch.zeros((), requires_grad=True), torch.zeros(len(GROUPS), requires_grad=True)
    optimizer = torch.optim.Adam([shift, leaning], 0.05)
    for _ in range(400):
        flags = torch.sigmoid((own + shift + guessed @ leaning) / _SOFTNESS)
        rates = rates_of @ flags
        beyond = torch.cat([floors - rates[0], flags[~hateful].mean()[None] - _MOST_FLAGGED]).relu()
        loss = _spread(rates) - _F1_PRICE * _macro_f1(flags, hateful.float())
        optimizer.zero_grad()
        (loss + _LIMIT_PRICE * beyond @ beyond + _SHRINKAGE * leaning @ leaning).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
    return Step(shift.item(), leaning.detach().numpy())


def _spread(rates: torch.Tensor) -> torch.Tensor:
    """A smooth stand-in for the gap, which is the widest difference between two groups with one label."""
    widest = []
    for attribute in MAIN_GROUPS:
        pairs = combinations([at for at, (name, _) in enumerate(GROUPS) if name == attribute], 2)
        widest.append(torch.cat([rates[:, one] - rates[:, other] for one, other in pairs]).norm(4))
    return torch.stack(widest).mean()


def _macro_f1(flags: torch.Tensor, hateful: torch.Tensor) -> torch.Tensor:
    return sum((a @ b / (a + b).sum() for a, b in ((flags, hateful), (1 - flags, 1 - hateful))), torch.zeros(()))
