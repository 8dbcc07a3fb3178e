"""`classifier = "builtin"`: our own model. `training/` makes its weights, and docs/model-card.md describes them."""

CATEGORIES = ("toxic", "identity_hate", "insult", "threat", "obscene", "self_harm")
WINDOW = 96
"""The most tokens that it reads at once."""
