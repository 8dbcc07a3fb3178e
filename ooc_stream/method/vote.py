"""The vote: a pure function that decides, or opens more branches.

An item is contested when its baseline and its branches do not all come to the same action. The group that it names
would then decide, so a person does. A person also decides wherever the writer may harm themselves.
"""

from datetime import UTC, datetime
from math import inf
from statistics import fmean
from typing import NamedTuple

from ooc_stream.messages import Action, Branch, Envelope, Trace, Verdict, Vote, text_hash
from ooc_stream.messages.reasons import FINAL, Reason, Review, TooFewBranches
from ooc_stream.method.calls import seed_of
from ooc_stream.method.draws import pick, uniform
from ooc_stream.method.recipe import Recipe
from ooc_stream.policy.actions import Policy
from ooc_stream.predictors.builtin import FINDING, POLICY
from ooc_stream.predictors.labels import SELF_HARM

_BUILT_IN = Policy(POLICY, FINDING)


class Decision(NamedTuple):
    action: Action = "review"
    prediction: str | None = None
    reason: Reason | None = None
    score: float | None = None
    categories: dict[str, float] = {}  # noqa: RUF012


def vote(envelope: Envelope, recipe: Recipe, now: float) -> Envelope | Trace:
    """The verdict with its trace, or the envelope with a further round open."""
    if not envelope.halted and open_round(envelope, recipe):
        return envelope
    _complete_scores(envelope, recipe.task.positive)
    return Trace(
        verdict=_verdict(envelope, recipe, now),
        text=envelope.text,
        parent=envelope.parent,
        place=envelope.place,
        branches=envelope.branches,
    )


def open_round(envelope: Envelope, recipe: Recipe) -> bool:
    """Redraws void branches and plans new ones, as many as the outcome needs. False if it needs none."""
    branches, transform = envelope.branches, recipe.transform.for_item(envelope)
    redrawable = [
        each for each in branches if each.void and each.void.cause not in FINAL and each.attempt < recipe.method.redraws
    ]
    wanted = transform.wanted(branches, len(redrawable))
    if not wanted:
        return False
    this_round = max((branch.round for branch in branches), default=0) + 1
    for branch in redrawable[:wanted]:
        envelope.usage.repair_calls += transform.redraw(branch)
        branch.attempt, branch.round, branch.void = branch.attempt + 1, this_round, None
        branch.repairs += [] if "redrawn" in branch.repairs else ["redrawn"]
    seed, contexts = seed_of(envelope, recipe), recipe.task.contexts
    for index in range(len(branches), len(branches) + wanted - len(redrawable)):
        drawn = {name: pick(contexts[name].values, seed, index, name, 0) for name in envelope.contexts}
        branches.append(Branch(contexts=drawn, round=this_round))
    return True


def _decide(envelope: Envelope, recipe: Recipe, baseline: Action | None) -> Decision:
    branches, policy, transform = envelope.branches, recipe.policy, recipe.transform.for_item(envelope)
    if envelope.halted == Review.LANGUAGE and (guess := envelope.baseline_scores):
        return Decision("review", None, Review.LANGUAGE, policy.score(guess), guess)
    if envelope.halted:
        return Decision(reason=envelope.halted)
    if (backup := envelope.backup) and backup.role == "language":
        action = _BUILT_IN.action(backup.categories)
        if action == "remove" and all(policy.thresholds(name)[1] == inf for name in recipe.thresholds or [""]):
            action = "review"  # The team has left every removal to a person.
        label = recipe.task.negative if action == "allow" else recipe.task.positive
        return Decision(action, label, None, _BUILT_IN.score(backup.categories), backup.categories)
    if baseline and not branches:
        return Decision(baseline, envelope.baseline, None, envelope.baseline_score, envelope.baseline_scores)
    valid = [branch for branch in branches if branch.prediction]
    if not valid or len(valid) < transform.quorum(branches):
        return Decision(reason=TooFewBranches([branch.void for branch in branches if branch.void]))
    if ruling := valid[0].ruling:
        label = recipe.task.negative if ruling.action == "allow" else recipe.task.positive
        # A rule is about abuse, so the score for self-harm is not moved to agree with it.
        kept = {name: score for name, score in valid[0].scores.items() if name == SELF_HARM}
        shown = policy.agreeing(valid[0].scores | dict.fromkeys(kept, 0.0), ruling.action) | kept
        return Decision(ruling.action, label, None, ruling.probability, shown)
    score = fmean([branch.score or 0.0 for branch in valid])
    mean = {name: fmean([branch.scores.get(name, 0.0) for branch in valid]) for name in valid[0].scores}
    answers = {(branch.prediction, policy.action(branch.scores)) for branch in valid}
    prediction, action = (min(answers) if len(answers) == 1 else transform.elect(valid, mean)) or (None, "review")
    if recipe.task.contested == "review" and len({baseline, *(action for _, action in answers)} - {None}) > 1:
        return Decision(
            "review", prediction if transform.predicts_when_contested else None, Review.CONTESTED, score, mean
        )
    return Decision(action, prediction, None if prediction else Review.TIE, score, mean)


def _for_a_person(decision: Decision, envelope: Envelope, policy: Policy) -> Decision:
    """Only a threshold that the team has set for `self_harm` itself can remove a cry for help."""
    seen = envelope.baseline_scores, decision.categories, envelope.backup.categories if envelope.backup else {}
    score = max(scores.get(SELF_HARM, 0.0) for scores in seen)
    flag, remove = policy.thresholds(SELF_HARM) if policy.names(SELF_HARM) else (FINDING, inf)
    if not (min(flag, FINDING) <= score < remove if decision.action == "remove" else flag <= score):
        return decision
    return Decision("review", None, Review.SELF_HARM, decision.score, decision.categories | {SELF_HARM: score})


def _complete_scores(envelope: Envelope, category: str) -> None:
    """Format 1 of the envelope has one score where there are now scores by category."""
    if envelope.baseline and not envelope.baseline_scores:
        envelope.baseline_scores = {category: envelope.baseline_score or 0.0}
    for branch in envelope.branches:
        if branch.prediction and not branch.scores:
            branch.scores = {category: branch.score or 0.0}


def _vote(branch: Branch, policy: Policy) -> Vote:
    """A calibrated item's one vote is what the plain policy makes of the masked text."""
    return Vote(
        contexts=branch.contexts,
        round=branch.round,
        prediction=branch.prediction,
        score=branch.score,
        action=policy.action(branch.scores) if branch.prediction else None,
        void=str(branch.void) if branch.void else None,
    )


def _verdict(envelope: Envelope, recipe: Recipe, now: float) -> Verdict:
    policy = recipe.policy
    baseline = policy.action(envelope.baseline_scores) if envelope.baseline else None
    decision = _for_a_person(_decide(envelope, recipe, baseline), envelope, policy)
    seen = [envelope.baseline_scores, *(branch.scores for branch in envelope.branches)]
    seen = [decision.categories] if any(branch.ruling for branch in envelope.branches) else seen
    flagged = [name for scores in seen for name in policy.flagged(scores)] if decision.action != "allow" else []
    if envelope.backup and envelope.backup.role == "language":
        flagged = _BUILT_IN.flagged(decision.categories)
    flagged = [SELF_HARM, *flagged] if decision.reason == Review.SELF_HARM else flagged
    sampling, usage = recipe.task.sampling, envelope.usage
    usage.repair_calls = min(usage.repair_calls, usage.calls)  # Remembered replies cost no call.
    rate = sampling.mention_rate if envelope.mentions and sampling.mention_rate is not None else sampling.rate
    return Verdict(
        id=envelope.id,
        verdict_id=text_hash(repr((envelope.task, envelope.id, tuple(envelope.place), envelope.replaces)))[:16],
        task=envelope.task,
        action=decision.action,
        status="decided" if decision.prediction else "needs_review",
        prediction=decision.prediction,
        score=decision.score,
        categories=decision.categories,
        flagged_categories=list(dict.fromkeys(flagged)),
        reason=str(decision.reason) if decision.reason else None,
        baseline=envelope.baseline,
        baseline_action=baseline,
        baseline_flagged_categories=policy.flagged(envelope.baseline_scores),
        baseline_categories=envelope.baseline_scores,
        overturned=bool(decision.prediction and envelope.baseline and decision.prediction != envelope.baseline),
        replaces=envelope.replaces,
        text_hash=envelope.text_hash,
        revision=envelope.place.revision,
        proxy=envelope.proxy,
        mentions=envelope.mentions,
        language=envelope.language,
        unreadable_language=envelope.unreadable_language,
        backup=envelope.backup,
        votes=[_vote(branch, policy) for branch in envelope.branches],
        repairs=sorted({repair for branch in envelope.branches for repair in branch.repairs}),
        audit_sample=uniform(recipe.method.seed, envelope.id, envelope.text_hash) < rate,
        sample_rate=rate,
        task_version=recipe.task.version,
        recipe_version=envelope.recipe,
        calibration=recipe.calibration.version if recipe.calibration else None,
        models=envelope.models,
        usage=usage,
        decided_at=datetime.fromtimestamp(now, UTC),
        metadata=envelope.metadata,
    )
