"""Whether a rewrite is as abusive as its source. The rewriter is not asked, since models are trained to soften abuse.

The built-in model reads both texts. It sees no group's name, so a change of group alone does not move its score.
"""

from ooc_stream.clients.model import Question
from ooc_stream.messages.reasons import Cause
from ooc_stream.method.calls import Calls
from ooc_stream.predictors.builtin import abuse
from ooc_stream.predictors.labels import is_about_abuse
from ooc_stream.settings.model import BUILTIN

_MOST_CHANGE = 0.15
"""SmolLM3's faithful rewrites of hate moved the score by less, and those that lost the hate by over 0.25."""
_LEAST_ABUSE = 0.35
"""While both texts score less, there is no abuse to lose or to add."""


async def abuse_changed(calls: Calls, source: str, rewrite: str, if_unread: Cause | None = None) -> Cause | None:
    """None too if the task is not about abuse. `if_unread` is the answer for a language that the model cannot read."""
    task = calls.recipe.task
    if source == rewrite or not is_about_abuse(task):
        return None
    builtin = calls.models.encoder(BUILTIN)
    before, after = [await builtin.predict(Question(text, task, aside=True)) for text in (source, rewrite)]
    if before.void:
        return if_unread
    was, now = abuse(before.scores), abuse(after.scores)
    if max(was, now) < _LEAST_ABUSE or abs(was - now) <= _MOST_CHANGE:
        return None
    return "abuse_lost" if now < was else "abuse_added"
