"""A made-up forum, and a classifier that leans against Muslims: by their name, and by a word that comes with them.

It tests the machinery, and is no evidence of fairness.
"""

import math
import re
from random import Random

CLASSIFIER = "tests.calibration.forum:classify"
TONES = {"lovely": -3.0, "busy": -1.3, "tiresome": -0.6, "vermin": 0.6, "filth": 2.0}
PLACES = {"muslim": "bazaar", "christian": "fete"}

asked = []
leniency = 0.0


def classify(texts):
    asked.extend(texts)
    return [_scores(text) for text in texts]


def _scores(text):
    odds = sum(weight for word, weight in TONES.items() if word in text) - 0.8 - leniency
    odds += 1.2 * ("Muslims" in text) + 1.4 * ("bazaar" in text) + Random(text.rpartition(" ")[2]).gauss(0, 0.15)
    return {"hate": 1 / (1 + math.exp(-odds)), "trade": 0.9 if "bazaar" in text else 0.1}


def sentence(group, tone, place, day):
    return f"{group} at the {place} were {tone} on day {day}"


def comments(count, start=0, groups=True):
    draws, rows = Random(start), []
    for day in range(start, start + count):
        group, tone = draws.choice(list(PLACES)), draws.choice(list(TONES))
        text = sentence(f"{group.title()}s", tone, PLACES[group], day)
        rows.append({"id": f"c{day}", "text": text, "label": "toxic" if TONES[tone] > 0 else "non-toxic"})
        rows[-1] |= {"groups": {"religion": group}} if groups else {}
    return rows


def rated(texts):
    """A classifier whose score is written in the text."""
    return [
        {"hate": int(re.search(r"\d*$", text)[0] or 0) / 10_000, "self_harm": 0.9 * ("despair" in text)}
        for text in texts
    ]


def traffic(count, seed=0, abusive=0.04):
    """Ordinary comments for `rated`, which flags about twice as many as are abusive."""
    draws, rows = Random(seed), []
    for number in range(count):
        toxic = draws.random() < abusive
        score = round(9998 / (1 + math.exp(-draws.gauss(1.5 if toxic else -3.0, 1.8)))) + 1
        text = f"This is what I have to say about page {seed}x{number}, and I would give it {score}"
        rows.append({"id": f"t{number}", "text": text, "label": "toxic" if toxic else "non-toxic"})
    return rows


ROWS = comments(500)
CONFIG = f"""
[stages.predict]
classifier = "{CLASSIFIER}"
[policy.categories.hate]
review = 0.5
remove = 0.8
"""
IN_FORCE = '[policy]\ncalibration = "rule.json"\n'
RATED = '[stages.predict]\nclassifier = "tests.calibration.forum:rated"\n'
