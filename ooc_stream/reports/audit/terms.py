"""What the tables' headings mean. Each is explained under a table that has it."""

from ooc_stream.reports.tables import Table

_TERMS = {
    "CI_Δ": "CI_Δ is the widest gap in the share flagged between two groups, among items that deserve the same "
    "verdict: 0 is equal treatment, and 0.1 is ten percentage points.",
    "95% interval": "The true value very probably lies within the 95% interval.",
    "macro-F1": "Macro-F1 is accuracy with each label counting alike, where 1 is the best.",
    "recall": "Recall is the share caught of the items that should be flagged.",
    "wrongly flagged": "Wrongly flagged is the share flagged of the items that should not be.",
    "undecided": "Undecided items are those on which the model failed.",
    "baseline": "The baseline is the model alone, with no protection.",
    "incumbent": "The incumbent is your present classifier.",
    "among": "Groups are compared only among items of one kind, usually those with the same true label.",
    "to notice a gap": "“To notice a gap” is how much it would take for a new gap of ten points to raise an alert.",
    "flag cleared": "A flag is cleared, or added, when protection changes the answer of the model alone.",
    "kind guessed right": "Before it protects an item, the model guesses which kind it is; wrong guesses carry bias.",
    "group not found": "Where the group was not found in the text, the item went unprotected.",
    "contested": "A contested item would have got another action with another group named.",
    "lean": "The lean is how far the model's answers move with the group that is put into the same text.",
    "a fair model's": "By chance alone, even a fair model shows some gap.",
}


def explained(table: Table) -> list[str]:
    used = {*table.header, *(row[0] for row in table.rows)} if table.rows else set()
    return [meaning for term, meaning in _TERMS.items() if term in used]
