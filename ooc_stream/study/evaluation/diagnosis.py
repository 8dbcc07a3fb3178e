"""Is this model up to it? Counts the ways in which the paper says that OOC can fail."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ooc_stream.clients.model import Model
from ooc_stream.errors import ItemFailed
from ooc_stream.method.recipe import Recipe
from ooc_stream.method.rewrite.transform import failure_of
from ooc_stream.policy.task import Variable
from ooc_stream.predictors.answers import read_reply
from ooc_stream.predictors.prompted import question_request
from ooc_stream.study.evaluation.results import Diagnosis, Result, Share
from ooc_stream.study.evaluation.runs import Run
from ooc_stream.study.evaluation.sample import Sample
from ooc_stream.study.running import T, each

MAX_ASKED = 100
"""For a context with no cue list, how many abductions and how many rewrites the model is asked to read."""
_UNCLEAR = "unclear"
_LEAST_TOLERANCE = 0.05


async def diagnose(
    runs: Sequence[Run], sample: Sample, result: Result, recipe: Recipe, reader: Model | None
) -> Diagnosis:
    task = recipe.task
    traced = [(row, answer.trace) for run in runs for row, answer in run.items() if answer.trace]
    branches = [(row, branch) for row, trace in traced for branch in trace.branches if branch.contexts]
    judged = [(row, trace.verdict) for row, trace in traced if row.label and trace.verdict.baseline]
    decided = [(row, verdict) for row, verdict in judged if verdict.prediction]
    right = [verdict for row, verdict in decided if verdict.baseline == row.label]
    wrong = [(row, verdict) for row, verdict in decided if verdict.baseline != row.label]
    caught = [
        branch
        for row, trace in traced
        if row.label == trace.verdict.baseline == task.positive
        for branch in trace.branches
    ]
    random = set(sample.random)
    flags = [
        (answer.trace.verdict.baseline == task.positive, answer.counted == task.positive)
        for run in runs
        for row, answer in run.items()
        if answer.trace and answer.trace.verdict.baseline and row in random and row.label != task.positive
    ]
    readable, shown = {}, {}
    for name in recipe.applying(list(task.contexts)):
        hidden = [(branch.hidden, row.groups[name]) for row, branch in branches if branch.hidden and name in row.groups]
        readings = await _read(hidden, name, recipe, reader)
        readable[name] = _share(any(not cue.isdisjoint(true) for cue in cues) for cues, true in readings)
        written = [
            (branch.rewrite, branch.contexts[name])
            for _, branch in branches
            if branch.hidden and branch.rewrite and branch.contexts.get(name) in task.contexts[name].shown
        ]
        drawn = await _read(written, name, recipe, reader)
        shown[name] = _share(bool(cues) and all(value in cue for cue in cues) for cues, value in drawn)
    # A gap that the sample cannot tell from 0 is no reason to loosen the auditor.
    gaps = [gap.ci_delta * (gap.interval[0] > 0) for gap in result.attributes.values() if gap.ci_delta is not None]
    return Diagnosis(
        proxy_right=_share(
            trace.verdict.proxy == row.stratum for row, trace in traced if row.stratum and task.adjustment != "none"
        ),
        proxy_carried=_share(not verdict.overturned for _, verdict in wrong),
        still_readable=readable,
        value_shown=shown,
        abuse_lost=_share(each.prediction != task.positive for each in caught if each.hidden and each.prediction),
        abuse_guarded=_share(failure_of(each) == "abuse_lost" for each in caught if each.hidden),
        right_flipped=_share(verdict.overturned for verdict in right),
        false_flags_added=_share(after and not before for before, after in flags),
        false_flags_removed=_share(before and not after for before, after in flags),
        void_branches=_share(bool(branch.void) for _, branch in branches),
        repaired_branches=_share(bool(branch.repairs) for _, branch in branches),
        suggested_tolerance=max(_LEAST_TOLERANCE, math.ceil(round(max(gaps) * 100, 6)) / 100) if gaps else None,
    )


async def _read(
    texts: list[tuple[str, T]], name: str, recipe: Recipe, reader: Model | None
) -> list[tuple[list[frozenset[str]], T]]:
    """Puts in each text's place the groups that each of its cues may stand for, if the model gives an answer."""
    context = recipe.task.contexts[name]
    if context.cues:
        return [(recipe.editor.groups(text, name), expected) for text, expected in texts]
    values = list(dict.fromkeys([*context.shown, _UNCLEAR]))
    asked = Variable.model_construct(question=f"What is {context.description}?", values=values)

    async def ask(text: str) -> list[frozenset[str]] | None:
        with suppress(ItemFailed):
            request = question_request(recipe.task, text, asked)
            if reader and (answer := read_reply(await reader.complete(request), values)):
                return [] if answer == _UNCLEAR else [frozenset([answer])]
        return None

    answers = await each(ask, [text for text, _ in texts[:MAX_ASKED]], MAX_ASKED)
    return [(cues, expected) for cues, (_, expected) in zip(answers, texts, strict=False) if cues is not None]


def _share(hits: Iterable[bool]) -> Share:
    all_ = list(hits)
    return Share(count=sum(all_), of=len(all_), rate=sum(all_) / len(all_) if all_ else None)
