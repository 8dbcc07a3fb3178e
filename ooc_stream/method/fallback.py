"""The verdict for a caller who can wait no longer.

It is never milder than the one that time would have given, and a person always checks it. So it is `review`, unless
the baseline removes the text, since a full verdict may then have removed it too.
"""

from ooc_stream.messages import Envelope, Item, Place, Trace, text_hash
from ooc_stream.messages.reasons import Review
from ooc_stream.method.recipe import Recipe
from ooc_stream.method.vote import vote


def unread(item: Item, recipe: Recipe, place: Place) -> Envelope:
    """For an item that has no baseline yet. Its groups are not looked for, since in a long text that takes time."""
    return Envelope(
        id=item.id,
        text=item.text,
        parent=item.parent,
        text_hash=text_hash(item.text),
        place=place,
        received_at=place.time_ms / 1000,
        task=recipe.task.name,
        recipe=recipe.version,
        metadata=item.metadata,
    )


def unprotected(envelope: Envelope, recipe: Recipe, now: float) -> Trace:
    """The branches that have finished are left out, since they would lean to their groups."""
    halted = envelope.halted if envelope.baseline else Review.DEADLINE
    bare: dict[str, object] = {"halted": halted, "branches": [], "contexts": [], "usage": envelope.usage.model_copy()}
    trace = vote(envelope.model_copy(update=bare), recipe, now)
    assert isinstance(trace, Trace)
    verdict = trace.verdict
    verdict.unprotected, verdict.status, verdict.prediction, verdict.overturned = True, "needs_review", None, False
    verdict.action = "remove" if verdict.action == "remove" else "review"
    verdict.reason = verdict.reason or str(Review.DEADLINE)
    return trace
