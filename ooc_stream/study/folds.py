"""Keeps what a fit has seen apart from what it is measured on.

Spam, quotations and reposts differ by a space or a word. Were one copy fitted and another measured, even random labels
would seem to be learnt.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ooc_stream.mentions import plain
from ooc_stream.method.draws import uniform

FOLDS = 5

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
"""Chinese and Japanese have no spaces, so each of their characters counts as a word."""
_LONGEST = 200
_SHARED = 0.5
_STOCK = 20, 100
"""A phrase is a stock phrase if a fiftieth of the texts have it, within these bounds."""
_BYTES_A_TEXT, _PROBES = 2, 11
"""So the Bloom filter takes about one new text in 2,000 for a fitted one."""


def wording(text: str) -> str:
    """The same for texts that differ only in case, font, markup, spaces or punctuation."""
    return " ".join(_WORD.findall(plain(text).casefold())) or text.strip()


def families(texts: Sequence[str]) -> np.ndarray:
    """A number for each text. Near-copies, which share half of their words and pairs of words, get the same one.

    Stock phrases do not count, or all the texts that follow one template would be a single family.
    """
    worded = [wording(text) for text in texts]
    distinct = {each: number for number, each in enumerate(dict.fromkeys(worded))}
    columns, places, starts = dict[object, int](), list[int](), [0]
    for each in distinct:
        words = each.split()[:_LONGEST]
        places += (columns.setdefault(phrase, len(columns)) for phrase in {*words, *pairwise(words)})
        starts.append(len(places))
    has = sparse.csr_array((np.ones(len(places), "i2"), places, starts), (len(distinct), len(columns)))
    rare = has[:, np.flatnonzero(has.sum(0) <= np.clip(len(distinct) // 50, *_STOCK))]
    shared, sizes = (rare @ rare.T).tocoo(), rare.sum(1)
    near = shared.data >= np.maximum(_SHARED * (sizes[shared.row] + sizes[shared.col]) / 2, 2)
    links = sparse.coo_array((shared.data[near], (shared.row[near], shared.col[near])), shared.shape)
    return np.asarray(connected_components(links, directed=False)[1][[distinct[each] for each in worded]])


def folds(family: np.ndarray, positive: np.ndarray, seed: int) -> np.ndarray:
    """Deals out whole families, first those with a positive row, so that each fold has its share of a rare label."""
    has_positive = np.bincount(family, positive) > 0
    order = sorted(range(len(has_positive)), key=lambda each: (not has_positive[each], uniform(seed, each)))
    return np.asarray((np.argsort(order) % FOLDS)[family])


def remembered(texts: Sequence[str]) -> str:
    """A Bloom filter, from which no text can be read back."""
    bits = np.zeros(8 * _BYTES_A_TEXT * len(texts), bool)
    for text in texts:
        bits[_probes(text, len(bits))] = True
    return b64encode(np.packbits(bits).tobytes()).decode()


def recalled(memory: str, texts: Iterable[str]) -> list[bool]:
    bits = np.unpackbits(np.frombuffer(b64decode(memory), "u1"))
    return [bool(len(bits) and bits[_probes(text, len(bits))].all()) for text in texts]


def _probes(text: str, size: int) -> np.ndarray:
    digest = blake2b(wording(text).encode(), digest_size=4 * _PROBES).digest()
    return np.asarray(np.frombuffer(digest, "<u4") % size)
