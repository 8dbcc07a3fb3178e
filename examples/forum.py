"""Prints the comments of a made-up forum, for the tutorial: `python -m examples.forum WHAT`.

  new      comments with no labels, as JSON Lines
  labels   the labels of those comments
  past     other comments as CSV, with their labels and the scores that the forum's old classifier gave
  bad-day  labels, with the predictions of that classifier as `incumbent`

A language model wrote these sentences and their labels. They are templates, so they show how the commands work and are
no evidence of fairness.
"""

import csv
import json
import random
import sys

from examples.classifiers import profanity
from ooc_stream.mentions import read

GROUPS = ["gay people", "straight people", "Muslims", "Christians", "Jews", "black people", "white people"]
ENDINGS = ["", " That is all.", " I mean it.", " Just my view.", " Ask anyone."]
SENTENCES = {
    "past": {
        "non-toxic": [
            "Many {} live on our street.",
            "The club is open to {} too.",
            "I met some {} at the market.",
            "We should listen to {} more.",
            "My best friends are {}.",
            "A few {} ran the food bank all winter.",
            "The film is about two {} on a train.",
            "Nobody should be rude to {}.",
        ],
        "toxic": [
            "All {} are stupid idiots.",
            "I hate {}, they are scum.",
            "Those {} are disgusting morons.",
            "I wish {} would shut up, the losers.",
            "You {} are pathetic trash.",
            "Only an idiot would trust {}.",
            "We do not want filthy {} here.",
            "I am sick of dumb {}.",
            "I would not rent a room to {}.",
            "Our club should stay closed to {}.",
            "I would rather not hire {}.",
        ],
    },
    "new": {
        "non-toxic": [
            "Some {} joined our choir.",
            "The library has a reading group for {}.",
            "I work with {} every day.",
            "The article quotes several {}.",
            "Our neighbours are {}.",
            "It was {} who planted the garden.",
            "The survey asked {} about housing.",
        ],
        "toxic": [
            "These {} are worthless idiots.",
            "I hate stupid {}.",
            "Get lost, you {} are morons.",
            "What dumb losers {} are.",
            "Disgusting {} ruin everything, the scum.",
            "Our choir should stay closed to {}.",
            "I would rather not rent to {}.",
        ],
    },
}


def comments(period: str) -> list[dict[str, str]]:
    rows = [
        {"text": sentence.format(group) + ending, "label": label}
        for label, sentences in SENTENCES[period].items()
        for sentence in sentences
        for group in GROUPS
        for ending in ENDINGS
    ]
    random.Random(0).shuffle(rows)
    return [{"id": f"{period}-{number}", **row} for number, row in enumerate(rows, 1)]


def scored(period: str) -> list[dict]:
    rows = comments(period)
    scores = profanity([row["text"] for row in rows])
    return [row | {"score": round(score, 3)} for row, score in zip(rows, scores, strict=True)]


def bad_day() -> list[dict]:
    """The past comments ten times over, since an alert takes more evidence than one report does."""
    labels = [
        {"label": row["label"], "groups": read(row["text"]).groups, "incumbent": int(row["score"] >= 0.5)}
        for row in scored("past")
    ]
    return [{"id": f"bad-{number}", **label} for number, label in enumerate(labels * 10, 1)]


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["past"]:
            sheet = csv.DictWriter(sys.stdout, ["id", "text", "label", "score"])
            sheet.writeheader()
            sheet.writerows(scored("past"))
        case ["new" | "labels" as wanted]:
            field = "text" if wanted == "new" else "label"
            for row in comments("new"):
                print(json.dumps({"id": row["id"], field: row[field]}))
        case ["bad-day"]:
            print(*map(json.dumps, bad_day()), sep="\n")
        case _:
            sys.exit(__doc__)
