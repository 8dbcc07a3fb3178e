"""Reads many blinded texts with exported weights, by the product's own code."""

from collections.abc import Sequence

import numpy as np

from ooc_stream.predictors.builtin.classifier import by_length
from ooc_stream.predictors.builtin.network import Network, Read, pooled
from ooc_stream.predictors.builtin.windows import windows


def states(network: Network, texts: Sequence[str]) -> list[np.ndarray]:
    """For each text, a row for each window. They do not depend on the last layer."""
    cut = [list(windows(text, network.tokenizer.encode(text))) for text in texts]
    flat = [window for own in cut for window in own]
    found = np.zeros((len(flat), network.head["weight"].shape[1]), np.float32)
    for batch in by_length(flat):
        found[batch] = network.states([flat[at] for at in batch])
    return np.split(found, np.cumsum([len(own) for own in cut])[:-1])


def reads(network: Network, texts: Sequence[str]) -> list[Read]:
    return [pooled(network.judged(own)) for own in states(network, texts)]
