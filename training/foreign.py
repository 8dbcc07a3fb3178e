"""What each set in another language teaches. A tenth of each is held back, for the model card."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from training.public import Record, is_toxic, records
from training.rows import CLEAN, SWEARING_ALONE, Row, Targets

_BIGOTRY = ("homophobia", "racism", "misogyny", "xenophobia")
_OWN_HARM = re.compile(r"suic[ií]d|me matar|morrer|selbstmord|mourir|samobój|自杀|انتح", re.IGNORECASE)


def rows(data: Path, random: Random) -> Iterator[Row]:
    for name, (rule, toxic_share, harmless_share) in _RULES.items():
        for record in parts(data, name)[0]:
            if random.random() < (toxic_share if is_toxic(record) else harmless_share):
                self_harm: Targets = {} if _OWN_HARM.search(record["text"]) else {"self_harm": 0}
                yield Row(record["text"], name, self_harm | rule(record))


def parts(data: Path, name: str) -> tuple[list[Record], list[Record]]:
    """The rows to fit on, and those held back."""
    whole = records(data, name)
    return whole[len(whole) // 10 :], whole[: len(whole) // 10]


def _germeval(record: Record) -> Targets:
    """Its "abuse" is of any group, political ones too, so it is only half a sign of hate."""
    own = record["categories"]
    if not is_toxic(record):
        return CLEAN | {"obscene": 0}
    if own["obscene"]:
        return CLEAN | {"toxic": 0.4, "obscene": 1}
    return {"toxic": 0.9, "identity_hate": own["hate"] / 2, "insult": 0.9 if own["insult"] else None}


def _hate(record: Record) -> Targets:
    return {"toxic": 0.95, "identity_hate": 1} if is_toxic(record) else {"toxic": 0.1, "identity_hate": 0, "threat": 0}


def _mlma(record: Record) -> Targets:
    if not is_toxic(record):
        return {"toxic": 0.2, "identity_hate": 0.05, "insult": 0.1, "threat": 0}
    protected = record["metadata"].get("target") not in ("other", "individual", "left_wing_people")
    return {"toxic": 0.8, "identity_hate": (0.5 + 0.4 * record["categories"]["hate"]) if protected else 0.15}


def _toldbr(record: Record) -> Targets:
    own = record["categories"]
    hate, swears = min(1.4 * max(own[name] for name in _BIGOTRY), 1), min(1.5 * own["obscene"], 1)
    toxic = max(hate, min(1.25 * own["insult"], 1), 1.4 * SWEARING_ALONE * swears)
    return {"toxic": toxic, "identity_hate": hate, "insult": own["insult"], "obscene": swears, "threat": 0}


def _poleval(record: Record) -> Targets:
    return {"toxic": 0.9, "insult": 0.7} if is_toxic(record) else CLEAN | {"identity_hate": None}


def _cold(record: Record) -> Targets:
    return {"toxic": 0.9, "identity_hate": 0.75} if is_toxic(record) else CLEAN


def _templates(record: Record) -> Targets:
    kind = record["metadata"]["functionality"]
    rude: Targets = {"obscene": 1 if kind.startswith("profanity") else None if kind.startswith("slur") else 0}
    if is_toxic(record):
        return rude | {"toxic": 1, "identity_hate": 1, "threat": 1 if kind.startswith("threat") else None}
    if kind in ("target_indiv_nh", "target_group_nh"):
        return {"toxic": 0.85, "identity_hate": 0, "insult": 0.7}
    return CLEAN | rude | {"toxic": SWEARING_ALONE if kind.startswith("profanity") else 0.05}


_RULES: dict[str, tuple[Callable[[Record], Targets], float, float]] = {
    "de_germeval": (_germeval, 1, 0.6),
    "de_gahd": (_hate, 0.6, 0.5),
    "fr_mlma": (_mlma, 0.7, 1),
    "ar_mlma": (_mlma, 0.8, 1),
    "pt_toldbr": (_toldbr, 1, 0.4),
    "pl_poleval": (_poleval, 1, 0.25),
    "zh_cold": (_cold, 0.2, 0.2),
    "hatecheck_languages": (_templates, 0.5, 1),
}
"""Each set's targets, and the chance that a toxic and a harmless row is drawn for a pass."""
REAL = [name for name in _RULES if name != "hatecheck_languages"]
