"""The four stages that call a model. Each works on all of an envelope's open branches at once."""

from collections.abc import Awaitable, Callable

from ooc_stream.clients.model import Prediction
from ooc_stream.messages import Branch, Envelope, Item, Origin, Stage, text_hash
from ooc_stream.messages.reasons import FINAL, Cause, Review, Void
from ooc_stream.method.backup import backed_up
from ooc_stream.method.calls import Calls, needs, together
from ooc_stream.method.parents import joined
from ooc_stream.method.plan import Plan
from ooc_stream.method.recipe import Recipe
from ooc_stream.method.vote import open_round
from ooc_stream.policy.task import Variable
from ooc_stream.predictors.answers import read_reply
from ooc_stream.predictors.predictor import Models
from ooc_stream.predictors.prompted import question_request
from ooc_stream.settings.model import ModelStage


def admit(item: Item, recipe: Recipe, origin: Origin, received_at: float) -> Envelope:
    """The envelope for an item, without its label and groups."""
    editor, both = recipe.editor, joined(item.text, item.parent if recipe.reads_parent else None)
    reading, contexts = editor.read(item.text), recipe.transform.applying(both)
    return Envelope(
        id=item.id,
        text=item.text,
        parent=item.parent,
        text_hash=text_hash(item.text),
        place=origin.place,
        replaces=origin.replaces,
        received_at=received_at,
        task=recipe.task.name,
        recipe=recipe.version,
        metadata=item.metadata,
        mentions=editor.mentioned(both),
        contexts=contexts,
        slotted=recipe.transform.slot_at_intake(both, contexts),
        language=reading.language,
        other_languages=sorted(reading.languages - {reading.language}),
        unreadable_language=not reading.readable,
    )


async def s_proxy(calls: Calls, recipe: Recipe) -> None:
    """Estimates S, which is the baseline too when S is the label, and draws the first round's branches."""
    envelope, void = calls.envelope, None
    for attempt in range(0 if recipe.task.adjustment == "none" else recipe.method.redraws + 1):
        envelope.usage.repair_calls += bool(attempt)
        envelope.proxy, void = await _estimate(calls, attempt)
        if envelope.proxy or void in FINAL:
            break
    if void == "language":
        envelope.contexts, envelope.halted = [], None if envelope.backup else Review.LANGUAGE
        return
    if envelope.backup and envelope.backup.passage:
        both = joined(calls.text, calls.parent)
        envelope.contexts = recipe.transform.applying(both)
        envelope.slotted = recipe.transform.slot_at_intake(both, envelope.contexts)
    if recipe.transform.clears(envelope.baseline_scores):
        envelope.contexts = []
    if envelope.contexts:
        open_round(envelope, recipe)
    elif recipe.task.adjustment == "label" and void and void in FINAL:
        envelope.halted = Void("s-proxy", void)
    elif envelope.baseline is None:
        envelope.branches = [Branch(contexts={}, rewrite=calls.text, parent=calls.parent)]


async def predict(calls: Calls, recipe: Recipe) -> None:
    """Asks the task's plain question about each rewritten text."""
    envelope, transform = calls.envelope, recipe.transform.for_item(calls.envelope)
    # The snapshot that a server answered with may follow the name, in brackets.
    is_same = f"{envelope.models.get('s-proxy')} (".startswith(f"{calls.predictor.name} (")
    has_answer = envelope.baseline and is_same and not recipe.calibration
    own, may_be_own = (calls.text, calls.parent), transform.weighs or recipe.by_words

    async def judge(branch: Branch) -> None:
        if has_answer and may_be_own and (branch.rewrite, branch.parent) == own:
            branch.prediction, branch.score = envelope.baseline, envelope.baseline_score
            branch.scores = envelope.baseline_scores
            return
        found, branch.ruling = await transform.judge(calls, branch)
        branch.prediction, branch.score = _read(found, recipe)
        branch.scores, branch.void = found.scores, found.void and Void("predict", found.void)

    await together([judge(branch) for _, branch in calls.waiting])


_STAGES: dict[ModelStage, Callable[[Calls, Recipe], Awaitable[None]]] = {
    "s-proxy": s_proxy,
    "abduct": lambda calls, recipe: recipe.transform.for_item(calls.envelope).abduct(calls),
    "act": lambda calls, recipe: recipe.transform.for_item(calls.envelope).act(calls),
    "predict": predict,
}


async def run_stage(stage: ModelStage, envelope: Envelope, recipe: Recipe, models: Models) -> Envelope:
    await _STAGES[stage](Calls(stage, envelope, recipe, models, recipe.transform.for_item(envelope).weighs), recipe)
    return envelope


def next_stage(envelope: Envelope) -> Stage:
    """The earliest stage that has work to do on an envelope that is past intake."""
    if envelope.halted:
        return "vote"
    if envelope.contexts and not envelope.branches:
        return "abduct" if envelope.slotted is None else "act"
    needed = set(map(needs, envelope.branches))
    return next((stage for stage in _STAGES if stage in needed), "vote")


async def _estimate(calls: Calls, attempt: int) -> tuple[str | None, Cause | None]:
    envelope, task = calls.envelope, calls.recipe.task
    if isinstance(variable := task.adjustment, Variable):
        reply = await calls.ask(question_request(task, calls.text, variable, calls.parent), attempt)
        return read_reply(reply, variable.values, variable.question), reply.void
    found = await calls.predict(calls.text, calls.parent, attempt)
    if calls.recipe.backup:
        found = await backed_up(calls, found)
    envelope.baseline, envelope.baseline_score = _read(found, calls.recipe)
    envelope.baseline_scores = found.scores
    return envelope.baseline, found.void


def _read(found: Prediction, recipe: Plan) -> tuple[str | None, float | None]:
    """The label and the score that a prediction comes to."""
    if found.void:
        return None, None
    task, policy = recipe.task, recipe.policy
    if policy.flagged(found.scores):
        return task.positive, policy.score(found.scores)
    return task.negative or found.label, policy.score(found.scores)
