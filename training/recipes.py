"""The two encoders, and the passes that each is trained for."""

from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch

from training import passes
from training.fitting import Pass, fit, restore
from training.network import Encoder, Network
from training.rows import Row


class Recipe(NamedTuple):
    encoder: Encoder
    rows: Callable[[Path, Path, Random], list[Row]]
    passes: tuple[Pass, ...]

    def trained(self, data: Path, work: Path) -> Network:
        torch.manual_seed(0)
        network = Network(self.encoder)
        for plan in self.passes:
            if (finished := work / f"{plan.name}.finished.pt").exists():
                restore(network, finished)
            else:
                random = Random(plan.name)
                rows = self.rows(data, work, random)
                rows = [row for row in rows if row.source == "written" or random.random() < plan.share]
                fit(network, passes.varied(rows, random, plan.padded), plan, work).replace(finished)
        return network


ENGLISH = Recipe(
    Encoder("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 0, True),
    passes.english_rows,
    (Pass("english-1", 2e-4, 6e-5), Pass("english-2", 8e-5), Pass("english-3", 4e-5, share=0.13, padded=0.27)),
)
MULTILINGUAL = Recipe(
    Encoder(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        4,
        False,
    ),
    passes.multilingual_rows,
    (Pass("multilingual-1", 1.2e-4, 4e-5), Pass("multilingual-2", 6e-5, share=0.62, padded=0.11)),
)
