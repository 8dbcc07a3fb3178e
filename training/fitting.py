"""One pass over some rows. It saves its place every few minutes, and goes on from there to the same weights."""

import time
from collections.abc import Iterator, Sequence
from math import nan
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch

from ooc_stream.predictors.builtin import CATEGORIES, WINDOW
from training.groups import GROUPS, named
from training.network import Network
from training.rows import Row

_BATCH_TOKENS, _BATCH_ROWS = 1280, 64
_SAVE_SECONDS = 240
_WEIGHTS = torch.tensor([1.0, 1.5, 0.5, 1.0, 0.3, 1.0] + [0.08] * len(GROUPS))
_INTERCEPT_COST = 0.02


class Pass(NamedTuple):
    name: str
    rate: float
    last_rate: float = 0.0
    """The learning rate warms up to `rate`, and then falls in a straight line to this."""
    share: float = 1.0
    """Of the rows, apart from the written ones."""
    padded: float = 0.05
    """The share of short rows that are put among harmless ones."""


def fit(network: Network, rows: Sequence[Row], plan: Pass, work: Path) -> Path:
    """Gives the checkpoint."""
    checkpoint = work / f"{plan.name}.pt"
    tokens = [found.ids for found in network.tokenizer.encode_batch([row.text for row in rows])]
    # Cut short, a long abusive row may have lost its abuse.
    kept = [at for at, row in enumerate(rows) if len(tokens[at]) <= WINDOW * 1.25 or row.harmless]
    tokens = [ids if len(ids) <= WINDOW else [*ids[: WINDOW - 1], ids[-1]] for ids in tokens]
    random = Random(plan.name)
    random.shuffle(kept)
    batches = list(_by_length(kept, tokens))
    random.shuffle(batches)
    sources = sorted({row.source for row in rows})
    source = torch.tensor([sources.index(row.source) for row in rows])
    targets = torch.tensor([_targets(row) for row in rows])

    layers = [weight for weight in network.bert.parameters() if weight.requires_grad]
    groups = [
        {"params": layers, "factor": 1},
        {"params": [*network.head.parameters(), network.intercepts], "factor": 5},
    ]
    optimizers: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)]
    if network.words.weight.requires_grad:
        optimizers.append(torch.optim.SparseAdam([{"params": [network.words.weight], "factor": 3}]))
    done, saved, losses = 0, time.monotonic(), []
    if checkpoint.exists():
        done = restore(network, checkpoint, optimizers)
    print(
        f"{plan.name}: {len(kept)} rows, {sum(len(tokens[at]) for at in kept)} tokens, {len(batches)} steps", flush=True
    )
    for step, batch in enumerate(batches[done:], done + 1):
        progress = step / len(batches)
        rate = min(progress / 0.04, 1) * (plan.rate + (plan.last_rate - plan.rate) * progress)
        own, wanted = network.intercepts[source[batch]], targets[batch]
        logits = network.head(network.state(*_padded([tokens[at] for at in batch]))) + own
        each = torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted.nan_to_num(), reduction="none")
        loss = ((each * ~wanted.isnan() + _INTERCEPT_COST * own**2) * _WEIGHTS).sum() / (_BATCH_ROWS / 2)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(layers, 2.0)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group["factor"]
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
        if step == len(batches) or time.monotonic() > saved + _SAVE_SECONDS:
            learnt = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
            state = {"step": step, "weights": learnt, "optimizers": [each.state_dict() for each in optimizers]}
            torch.save(state, partial := checkpoint.with_suffix(".partial"))
            partial.replace(checkpoint)
            print(f"{plan.name}: step {step} of {len(batches)}, loss {np.mean(losses):.3f}", flush=True)
            saved, losses = time.monotonic(), []
    return checkpoint


def restore(network: Network, checkpoint: Path, optimizers: Sequence[torch.optim.Optimizer] = ()) -> int:
    """Gives the number of steps that were done."""
    state = torch.load(checkpoint)
    network.load_state_dict(state["weights"], strict=False)
    for optimizer, own in zip(optimizers, state["optimizers"], strict=False):
        optimizer.load_state_dict(own)
    return int(state["step"])


def _targets(row: Row) -> list[float]:
    categories = [nan if (target := row.targets.get(name)) is None else float(target) for name in CATEGORIES]
    return categories + ([float(is_named) for is_named in named(row.groups)] if row.groups else [nan] * len(GROUPS))


def _by_length(rows: Sequence[int], tokens: Sequence[list[int]]) -> Iterator[list[int]]:
    batch: list[int] = []
    for at in sorted(rows, key=lambda at: len(tokens[at])):
        if len(batch) == _BATCH_ROWS or len(tokens[at]) * len(batch) >= _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(at)
    yield batch


def _padded(texts: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
    lengths = torch.tensor([len(ids) for ids in texts])
    mask = torch.arange(int(lengths.max())) < lengths[:, None]
    ids = torch.zeros(mask.shape, dtype=torch.int64)
    ids[mask] = torch.tensor([token for own in texts for token in own])
    return ids, mask
