"""How a language model is asked about several categories at once, and how its answer is read."""

import re
from collections.abc import Collection, Mapping

from ooc_stream.clients.model import Reply
from ooc_stream.predictors.answers import probability
from ooc_stream.predictors.labels import letters

_MARKUP = " \t*`\"'-•{}."
_NO_YES = ("no", "yes")


def instructions(categories: Mapping[str, str]) -> str:
    meanings = "\n".join(f"- {name}: {meaning}" for name, meaning in categories.items())
    form = "\n".join(f"{name}: yes or no" for name in categories)
    return (
        f"Decide for each of these categories whether it applies:\n{meanings}\n"
        f"Answer with one line for each, in this form, and with nothing else:\n{form}"
    )


def answer_tokens(categories: Collection[str]) -> int:
    return 16 + sum(8 + len(name.encode()) // 2 for name in categories)


def read_scores(reply: Reply, categories: Collection[str]) -> dict[str, float] | None:
    """None unless each category has exactly one plain yes or no. Silence about one is not a no."""
    names, scores = {letters(name): name for name in categories}, {}
    for part in re.finditer(r"[^\n,]+", reply.text):
        label, _, rest = part[0].rpartition(":")
        if (name := names.get(letters(label))) is None:
            continue
        if name in scores or (answer := rest.strip(_MARKUP + "\r").lower()) not in _NO_YES:
            return None
        scores[name] = probability(reply.after(part.end() - len(rest.lstrip(_MARKUP))), _NO_YES, answer, "yes")
    return {name: scores[name] for name in categories} if len(scores) == len(categories) else None
