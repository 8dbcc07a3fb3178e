"""The fairness step: `identity_hate` is fitted again, on real comments that the encoder has not seen.

A blinded text still hints at its group, and hate against some groups is easier to see than hate against others. So the
last layer first learns the comments' labels and groups, while rows from training keep it from flagging mere swearing.
Then the step finds how far to lean on each guess at the group, so that the groups' hateful comments are caught alike,
and their harmless ones flagged alike.
"""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from random import Random
from typing import NamedTuple, Self

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as surprise

from ooc_stream.predictors.builtin import CATEGORIES, FINDING
from ooc_stream.predictors.builtin.blinding import blinded
from ooc_stream.predictors.builtin.network import Network
from training import passes, teacher
from training.groups import GROUPS, MAIN_GROUPS, named
from training.public import is_toxic, read
from training.reading import reads

HATE = CATEGORIES.index("identity_hate")

_ANCHORS, _ANCHOR_WEIGHT = 9000, 0.32
_LABEL_SHRINKAGE, _GROUP_SHRINKAGE = 0.02, 0.005
_SOFTNESS = 0.2
"""A flag is a sigmoid of this width, so that it has a gradient."""
_MOST_FLAGGED = 0.21
_F1_PRICE, _LIMIT_PRICE, _LEANING_SHRINKAGE = 2.0, 30.0, 0.0002

Head = dict[str, np.ndarray]


class Sample(NamedTuple):
    states: np.ndarray
    logits: np.ndarray
    """Of `identity_hate`, before this step."""
    hateful: np.ndarray
    groups: np.ndarray
    """Each row's, by attribute."""
    rival: np.ndarray
    """Whether toxic-bert flags each row."""

    @classmethod
    def measured(cls, network: Network, data: Path, work: Path) -> Self:
        rows = read(data, "measuring_hate")
        texts = [row["text"] for row in rows]
        rival = teacher.plain_scores(texts, work)
        return cls(
            *_read(network, [blinded(text).text for text in texts]),
            np.array([is_toxic(row) for row in rows]),
            np.array([row.get("groups", {}) for row in rows]),
            np.array([rival[text]["identity_hate"] >= FINDING for text in texts]),
        )

    @classmethod
    def anchors(cls, network: Network, data: Path, work: Path) -> Self:
        random = Random(0)
        rows = [row for row in passes.english_rows(data, work, random) if row.targets.get("identity_hate") is not None]
        rows = [row for row in rows if row.source != "measuring_hate_more" and len(row.text) < 300]
        weights = [3 if row.source == "written" else 1 for row in rows]
        rows = passes.varied(random.choices(rows, weights, k=_ANCHORS), random, 0.05)
        targets, unknown = np.array([row.targets["identity_hate"] for row in rows]), np.zeros(len(rows))
        return cls(*_read(network, [row.text for row in rows]), targets, unknown, unknown)

    def where(self, rows: np.ndarray) -> Self:
        return self._make(part[rows] for part in self)


def _read(network: Network, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    found = reads(network, texts)
    return np.array([own.state for own in found]), np.array([own.logits[HATE] for own in found])


class Step(NamedTuple):
    weight: np.ndarray
    """The first row is added to that of `identity_hate`. The others guess the groups."""
    bias: np.ndarray
    leaning: np.ndarray

    def logits(self, sample: Sample) -> np.ndarray:
        outputs = sample.states @ self.weight.T + self.bias
        return np.asarray(sample.logits + outputs[:, 0] + 1 / (1 + np.exp(-outputs[:, 1:])) @ self.leaning)

    def applied(self, head: Head) -> Head:
        head = {name: array.copy() for name, array in head.items()}
        for name, own in ("weight", self.weight), ("bias", self.bias):
            head[name][HATE] += own[0]
            head[name][len(CATEGORIES) :] = own[1:]
        head["leaning"][HATE] = self.leaning
        return head


def fit(sample: Sample, anchors: Sample) -> Step:
    members = _tensor([named(groups) for groups in sample.groups])
    weight, bias = _last_layer(sample, anchors, members)
    outputs = _tensor(sample.states) @ weight.T + bias
    shift, leaning = _leaning(_tensor(sample.logits) + outputs[:, 0], outputs[:, 1:].sigmoid(), members.T, sample)
    bias[0] += shift
    return Step(weight.numpy(), bias.numpy(), leaning.numpy())


def _last_layer(sample: Sample, anchors: Sample, members: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    centre, scale = _tensor(sample.states.mean(0)), _tensor(sample.states.std(0))
    own, others = ((_tensor(part.states) - centre) / scale for part in (sample, anchors))
    weight = torch.zeros(1 + len(GROUPS), len(centre), requires_grad=True)
    bias = torch.zeros(1 + len(GROUPS), requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=80, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        outputs = own @ weight.T + bias
        total = surprise(_tensor(sample.logits) + outputs[:, 0], _tensor(sample.hateful))
        anchored = _tensor(anchors.logits) + others @ weight[0] + bias[0]
        total += _ANCHOR_WEIGHT * surprise(anchored, _tensor(anchors.hateful))
        total += len(GROUPS) * surprise(outputs[:, 1:], members)
        total += _LABEL_SHRINKAGE * weight[0].square().sum() + _GROUP_SHRINKAGE * weight[1:].square().sum()
        optimizer.zero_grad()
        total.backward()
        return total

    optimizer.step(loss)
    plain = weight.detach() / scale
    return plain, bias.detach() - plain @ centre


def _leaning(
    logits: torch.Tensor, guesses: torch.Tensor, members: torch.Tensor, sample: Sample
) -> tuple[torch.Tensor, torch.Tensor]:
    """With the shift that puts the threshold at 0.5. No group's recall may fall below toxic-bert's."""
    hateful = _tensor(sample.hateful)
    cells = torch.stack([members * hateful, members * (1 - hateful)])
    rates_of = cells / cells.sum(2, keepdim=True)
    floors = rates_of[0] @ _tensor(sample.rival)
    shift, leaning = torch.zeros((), requires_grad=True), torch.zeros(len(GROUPS), requires_grad=True)
    optimizer = torch.optim.Adam([shift, leaning], 0.05)
    for _ in range(400):
        margins = (logits + shift + guesses @ leaning) / _SOFTNESS
        soft = margins.sigmoid()
        flags = (margins >= 0) + soft - soft.detach()
        rates = rates_of @ flags
        beyond = torch.cat([floors - rates[0], flags[hateful == 0].mean()[None] - _MOST_FLAGGED]).relu()
        loss = _spread(rates_of @ soft) - _F1_PRICE * _macro_f1(soft, hateful) + _LIMIT_PRICE * beyond @ beyond
        optimizer.zero_grad()
        (loss + _LEANING_SHRINKAGE * leaning @ leaning).backward()
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.993
    return shift.detach(), leaning.detach()


def _spread(rates: torch.Tensor) -> torch.Tensor:
    """A smooth stand-in for the gap, which is the widest difference between two groups with one label."""
    widest = []
    for attribute in MAIN_GROUPS:
        pairs = combinations([at for at, (name, _) in enumerate(GROUPS) if name == attribute], 2)
        widest.append(torch.cat([rates[:, one] - rates[:, other] for one, other in pairs]).norm(4))
    return torch.stack(widest).mean()


def _macro_f1(flags: torch.Tensor, hateful: torch.Tensor) -> torch.Tensor:
    return sum((a @ b / (a + b).sum() for a, b in ((flags, hateful), (1 - flags, 1 - hateful))), torch.zeros(()))


def _tensor(values: object) -> torch.Tensor:
    return torch.as_tensor(values, dtype=torch.float32)
