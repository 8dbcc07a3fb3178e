"""python -m training DATA WORK: makes the built-in model's weights. Run again, it goes on from where it stopped."""

import argparse
from pathlib import Path

import torch

from training import passes
from training.fitting import Pass, fit
from training.network import Encoder, Network

ENGLISH = Encoder("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 0, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    torch.manual_seed(0)
    network = Network(ENGLISH)
    plan = Pass("english-1", 2e-4, 6e-5)
    fit(network, passes.english_rows(given.data, given.work, plan.name), plan, given.work)


main()
