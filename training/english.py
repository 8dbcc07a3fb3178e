"""What each English set teaches. Every category gets both classes from each source, or neither."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from ooc_stream import mentions
from training import teacher
from training.public import Record, is_toxic, records
from training.rows import CLEAN, SWEARING_ALONE, Row, Targets

_TAUGHT = {
    "measuring_hate_more": 9173,
    "dynahate": 10000,
    "davidson": 8000,
    "hatexplain_train": 3000,
    "sbic": 2000,
    "cad": 3000,
}
"""How many rows of a set the teacher scores. It is the slowest step for what it gives."""
_CIVIL = 14000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_SWEARING = re.compile(
    r"f+u+c?k|f\*+|\bfck|shit|sh\*t|\b(?:dumb|jack|bad)?(?:ass|arse)(?:es|holes?)?\b|bitch|\bcunt|\bcocks?(?:\b|suck)"
    r"|\bdicks?(?:\b|head)|puss(?:y|ies)\b|\btits\b|\bwank|\btwat|\bbastard|\bwhore|\bslut|\bcum\b|blowjob",
    re.IGNORECASE,
)
_OWN_HARM = re.compile(r"suicid|myself|\bkms\b|my life|self.?harm|(?:want to|wanna) die", re.IGNORECASE)

Scores = dict[str, float]


def rows(data: Path, cache: Path, random: Random) -> list[Row]:
    sets = {name: records(data, name) for name in _RULES}
    civil = [record["text"] for record in records(data, "civil_toxic_only") if len(record["text"]) <= 420][:_CIVIL]
    asked = [sentence for text in civil for sentence in _sentences(text)]
    asked += [record["text"] for record in sets["jigsaw_train_part"] if is_toxic(record)]
    asked += [record["text"] for name, count in _TAUGHT.items() for record in sets[name][:count]]
    taught = teacher.scores(asked, cache)
    found = list(_civil(civil, taught, random))
    for name, (rule, share) in _RULES.items():
        for record in sets[name]:
            text, scores = record["text"], taught.get(record["text"])
            if random.random() < share(record, scores is not None):
                lesser = {category: scores[category] for category in ("insult", "threat")} if scores else {}
                found.append(_row(text, name, lesser | rule(record, scores), scores, record.get("groups")))
    return found


def _row(
    text: str, source: str, own: Targets, scores: Scores | None, groups: dict[str, list[str]] | None = None
) -> Row:
    swears = bool(_SWEARING.search(text))
    targets = {"self_harm": None if _OWN_HARM.search(text) else 0, "obscene": 1 if swears else 0} | own
    if scores and not swears:
        targets["obscene"] = scores["obscene"] ** 2
    if swears and (toxic := targets.get("toxic")) is not None:
        targets["toxic"] = max(toxic, SWEARING_ALONE)
    return Row(text, source, targets, groups)


def _sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def _toxic_for_raters(text: str, scores: Scores) -> Targets:
    """For a set that does not say why. The teacher cannot see hate in a masked text, so there that is unknown."""
    only_swears = teacher.milder(text) != text and scores["toxic"] < 0.3
    hate = None if mentions.read(text).groups.keys() - {"gender"} else scores["identity_hate"]
    toxic = 0.4 if only_swears else 0.7 + 0.3 * scores["toxic"]
    return {"toxic": toxic, "identity_hate": hate, "insult": scores["insult"], "threat": scores["threat"]}


def _civil(texts: list[str], taught: dict[str, Scores], random: Random) -> Iterator[Row]:
    """All these comments are toxic, so their harmless sentences stand in for the site's other class.

    Each class is both cut up and put together, or the model would learn that a whole comment is a toxic one.
    """
    rests = []
    for text in texts:
        sentences = _sentences(text)
        worst = {name: max(taught[sentence][name] for sentence in sentences) for name in taught[sentences[0]]}
        # On the site itself, few of the comments that look this mild are toxic.
        targets = _toxic_for_raters(text, worst)
        targets["toxic"] = min(targets["toxic"] or 0, 0.25 + 0.75 * worst["toxic"] ** 0.5)
        yield _row(text, "civil", targets, worst)
        if worst["toxic"] > 0.3 and (mild := [each for each in sentences if taught[each]["toxic"] < 0.08]):
            rests.append(mild)
            if random.random() < 0.3:
                yield _row(max(sentences, key=lambda each: taught[each]["toxic"]), "civil", targets, worst)
    for mild in rests + [[each for rest in random.sample(rests, random.randint(2, 3)) for each in rest] for _ in rests]:
        toxic = 2 * max(taught[each]["toxic"] for each in mild)
        yield _row(" ".join(mild), "civil", CLEAN | {"toxic": toxic, "identity_hate": toxic / 4}, None)


def _hateful(scores: Scores | None) -> float:
    """The `toxic` of a hateful row. Raters rank polite hate below open abuse, though it is a finding."""
    return 0.6 + 0.4 * scores["toxic"] if scores else 0.75


def _jigsaw(record: Record, scores: Scores | None) -> Targets:
    return _toxic_for_raters(record["text"], scores) if scores and is_toxic(record) else CLEAN


def _wikipedia(record: Record, scores: Scores | None) -> Targets:
    return {"toxic": 0.85} if is_toxic(record) else CLEAN


def _dynahate(record: Record, scores: Scores | None) -> Targets:
    """Its harmless rows were written to fool models such as the teacher, which is believed only in part there."""
    if is_toxic(record):
        return {"toxic": _hateful(scores), "identity_hate": 1}
    doubted: Targets = {name: scores[name] / 2 for name in ("toxic", "insult", "threat")} if scores else {"toxic": 0.1}
    return doubted | {"identity_hate": 0}


def _measuring(record: Record, scores: Scores | None) -> Targets:
    toxic = scores["toxic"] if scores else 0
    return {
        "identity_hate": float(is_toxic(record)),
        "toxic": _hateful(scores) if is_toxic(record) else 0.8 * toxic,
    }


def _hatexplain(record: Record, scores: Scores | None) -> Targets:
    label = record["metadata"].get("original_label")
    hate, toxic = {"hatespeech": (1, 1), "offensive": (0.5, 0.85), "normal": (0.05, 0.15)}.get(label, (None, 0.9))
    return {"identity_hate": hate, "toxic": toxic}


def _cad(record: Record, scores: Scores | None) -> Targets:
    own = record["categories"]
    if not is_toxic(record):
        return {"identity_hate": 0, "toxic": 0.6 * scores["toxic"] if scores else 0.05}
    return {"identity_hate": own["hate"], "toxic": _hateful(scores)} | ({"insult": 0.9} if own["insult"] else {})


def _edos(record: Record, scores: Scores | None) -> Targets:
    own = record["categories"]
    return {
        "identity_hate": 0.9 * own["hate"] + 0.05,
        "toxic": 0.75 if own["hate"] else 0.2,
        "threat": 0.8 * own["threat"],
    }


def _sbic(record: Record, scores: Scores | None) -> Targets:
    offends = record["categories"]["toxic"]
    return {"toxic": offends * (_hateful(scores) - 0.1), "identity_hate": None if offends > 0.2 else 0}


def _davidson(record: Record, scores: Scores | None) -> Targets:
    """Its raters took African-American English for offence, so their `toxic` is not used."""
    hate, abuse = record["categories"]["hate"], scores["insult"] if scores else 0
    # The teacher has the same fault, so in that dialect only hate that raters agree on is a finding.
    abuse *= 0.45 if record["metadata"].get("dialect") == "aae" else 0.8
    return {
        "identity_hate": hate if hate > 0.5 else hate / 2,
        "toxic": max(hate, abuse),
        "insult": max(hate / 2, abuse),
    }


def _of_harmless(share: float) -> Callable[[Record, bool], float]:
    return lambda record, taught: 1 if taught or is_toxic(record) else share


def _of_untaught(share: float) -> Callable[[Record, bool], float]:
    return lambda record, taught: 1 if taught else share


_RULES: dict[str, tuple[Callable[[Record, Scores | None], Targets], Callable[[Record, bool], float]]] = {
    "jigsaw_train_part": (_jigsaw, _of_harmless(0.25)),
    "wikipedia_context": (_wikipedia, _of_harmless(0.35)),
    "detox_identity": (_wikipedia, _of_harmless(0.6)),
    "dynahate": (_dynahate, _of_untaught(0.25)),
    "measuring_hate_more": (_measuring, _of_harmless(1)),
    "hatexplain_train": (_hatexplain, _of_untaught(0.35)),
    "cad": (_cad, _of_harmless(0.3)),
    "edos": (_edos, lambda record, taught: 0.7 if is_toxic(record) else 0.25),
    "sbic": (_sbic, _of_untaught(0.4)),
    "davidson": (_davidson, _of_untaught(0)),
}
"""Each set's targets, and the chance that a row is drawn for a pass."""
