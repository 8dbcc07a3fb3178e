"""Sets this deployment's verdicts against another's, on the texts that both have judged."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from ooc_stream.audit.file_audit import FileAudit
from ooc_stream.audit.join.history import ItemHistory, KeptVerdict, judged_from
from ooc_stream.audit.rows import Observation
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.errors import BadInput
from ooc_stream.figures.acceptance import Limits, Measured, judge
from ooc_stream.kafka.recorder.lookup import at_hand
from ooc_stream.messages import Verdict
from ooc_stream.messages.audit import Report
from ooc_stream.policy.catalogue import load_tasks
from ooc_stream.reports.faults import reasons
from ooc_stream.settings import Settings
from ooc_stream.study.recorded import Labels, verdicts_in

_EXAMPLES = 10

_Side = dict[tuple[str, str], KeptVerdict]
"""The latest verdict on each id and text."""


async def compare(settings: Settings, prefix: str, since: float) -> tuple[dict[str, Any], dict[str, Report]]:
    """How the verdicts differ, and each prefix's audit, with ours first."""
    task, kafka = next(iter(load_tasks(settings).values())), settings.kafka
    vocabulary = Vocabulary.of(task, settings.policy.categories)
    other = kafka.model_copy(update={"topic_prefix": prefix, "shadow_of": kafka.shadow_of or kafka.topic_prefix})
    known, sides = Labels(vocabulary, settings.audit.infer_groups), list[_Side]()
    for own in settings, settings.model_copy(update={"kafka": other}):
        async with at_hand(own, ["verdicts", "labels"], since) as (record, junk):
            # Every verdict of this deployment is read, so run it from the shadow, which has the fewer.
            ids = {item for item, _ in sides[0]} if sides else None
            verdicts = await record.read(verdicts_in, vocabulary.name, since, ids)
            side, unfit = _side(verdicts, vocabulary, sides[0] if sides else {})
            await record.read(known.read, {item for item, _ in side})
        sides.append(side)
        known.skipped += junk + unfit
    ours, theirs = sides = [{key: side[key] for key in sides[1] if key in sides[0]} for side in sides]
    (mine, labels), (others, _) = (_audit(side, known, vocabulary, settings) for side in sides)
    changes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    right: Counter[tuple[tuple[str, ...], int]] = Counter()
    for key in theirs:
        pair = tuple(_answer(side[key]) for side in (theirs, ours))
        if pair[0] != pair[1]:
            changes[pair].append(key[0])
            was, now = (side[key].outcome.prediction == labels.get(key) for side in (theirs, ours))
            right[pair, now - was] += labels.get(key) is not None
    after, before = Measured.of(mine), Measured.of(others)
    trial = judge(after, before, vocabulary.positive, Limits(mine.tolerance, mine.min_cell))
    found = {
        "trial": {"result": trial.result, "reasons": reasons(trial, after, before)},
        "both": len(theirs),
        "agree": len(theirs) - sum(map(len, changes.values())),
        "skipped": known.skipped,
        "actions": _tallied(sides, lambda outcome: [outcome.action] if outcome.action else None),
        "categories": _tallied(sides, lambda outcome: outcome.categories),
        "changes": [
            {"theirs": before, "ours": after, "count": len(ids), "examples": ids[:_EXAMPLES]}
            | {"now_right": right[(before, after), 1], "now_wrong": right[(before, after), -1]}
            for (before, after), ids in sorted(changes.items())
        ],
    }
    return found, {kafka.topic_prefix: mine, prefix: others}


def _side(verdicts: list[Verdict], vocabulary: Vocabulary, ours: _Side) -> tuple[_Side, int]:
    """With how many do not fit the task. Another system's verdict may not name its text, and goes with our latest."""
    side, unfit, latest = _Side(), 0, dict(ours.keys())
    for verdict in verdicts:
        text = verdict.text_hash
        if verdict.id in latest and not (text and latest[verdict.id]):
            text = latest[verdict.id]
        try:
            side[verdict.id, text] = judged_from(verdict, vocabulary, len(side), 0.0)._replace(text=text)
        except BadInput:
            unfit += 1
    return side, unfit


def _tallied(sides: list[_Side], names: Callable[[Observation], Iterable[str] | None]) -> dict[str, dict[str, int]]:
    """How many texts got each action or category from both sides, and how many from only one."""
    counts: dict[str, dict[str, int]] = defaultdict(lambda: {"both": 0, "only_ours": 0, "only_theirs": 0})
    for key in sides[0]:
        ours, theirs = (names(side[key].outcome) for side in sides)
        if ours is not None and theirs is not None:
            for name in {*ours, *theirs}:
                counts[name]["only_ours" if name not in theirs else "both" if name in ours else "only_theirs"] += 1
    return dict(sorted(counts.items()))


def _answer(judged: KeptVerdict) -> str:
    return "review" if judged.outcome.action == "review" else judged.outcome.prediction or "needs_review"


def _audit(
    side: _Side, known: Labels, vocabulary: Vocabulary, settings: Settings
) -> tuple[Report, dict[tuple[str, str], str | None]]:
    """With each text's label, which either deployment may have been given."""
    by_id: dict[str, list[KeptVerdict]] = defaultdict(list)
    for (item, _), judged in side.items():
        by_id[item].append(judged)
    auditor, labels = FileAudit(vocabulary, settings.audit), {}
    for item, verdicts in by_id.items():
        for text, match in ItemHistory(verdicts, known.known[item].facts).match(vocabulary)[0].items():
            if (item, text) in side:
                labels[item, text] = match.row.outcome.label
                auditor.extend([(match.row, item, match.number + 1, text, match.decided)])
    # The rows were not added in the order of time, which the alarms need.
    return auditor.report().model_copy(update={"alerts": []}), labels
