"""`classifier = "builtin"`: our own model. `training/` makes its weights, and docs/model-card.md describes them."""

from collections.abc import Mapping

from ooc_stream.settings.policy import Thresholds

CATEGORIES = ("toxic", "identity_hate", "insult", "threat", "obscene", "self_harm")
ABUSE = CATEGORIES[:4]
FINDING = 0.5
"""From here up, a category's score says that it applies."""
WINDOW = 96
"""The most tokens that it reads at once."""

POLICY = {
    "toxic": Thresholds(review=FINDING, remove=0.95),
    "identity_hate": Thresholds(review=FINDING, remove=0.95),
    "insult": Thresholds(review=FINDING, remove=0.9),
    "threat": Thresholds(review=FINDING, remove=0.95),
    "self_harm": Thresholds(review=FINDING),
}
"""It removes only where it is nearly always right. `obscene` does not count, since swearing alone harms nobody."""


def abuse(scores: Mapping[str, float]) -> float:
    return max(scores[name] for name in ABUSE)
