"""What the figures show for certain. An alert tells of a change as it happens; a finding is about all the rows."""

from collections.abc import Iterator
from typing import Any

from ooc_stream.audit.rows import PREDICTORS
from ooc_stream.audit.summary import questions
from ooc_stream.audit.summary.view import TallyView
from ooc_stream.figures.acceptance import useless
from ooc_stream.messages.audit import Finding, Gap, Hurt, Report
from ooc_stream.reports.conclusions import Source, next_step
from ooc_stream.reports.sentences import by
from ooc_stream.reports.words import points, share

_Case = tuple[Hurt, dict[str, Any]]
"""A hurt group, and the fields that say in which figures."""


def findings(view: TallyView, report: Report, source: Source) -> tuple[list[Finding], list[Finding]]:
    """The faults, and the gaps that are real but may be within the tolerance. A group has one at most for a predictor.

    The gravest come first: a useless model, then the surest gaps in the flags, then those in their parts.
    """
    tolerance, cases = report.tolerance, list(_cases(view, report))
    faults = [each for predictor in PREDICTORS for each in _useless(view, predictor, source)]
    doubts: list[Finding] = []
    sure = [case for case in cases if case[0].interval[0] > tolerance]
    unsure = [
        (hurt, about)
        for hurt, about in cases
        if hurt.interval[0] <= tolerance < hurt.interval[1] and about.keys() == {"predictor", "attribute"}
    ]
    unsure.sort(key=lambda case: -abs(case[0].rates[0] - case[0].rates[1]))
    told = set()
    for found, some in (faults, sure), (doubts, unsure):
        for hurt, about in some:
            name = f"{about['attribute']}: {hurt.group}" if about.get("attribute") else hurt.group
            if (about["predictor"], name) not in told:
                told.add((about["predictor"], name))
                found.append(_finding(view, hurt, source, **about))
    return faults, doubts


def _cases(view: TallyView, report: Report) -> Iterator[_Case]:
    def of(gap: Gap | None, predictor: str = "verdicts", **about: object) -> list[_Case]:
        return [(hurt, {"predictor": predictor, **about}) for hurt in (gap.hurt if gap else ())]

    flags, theirs, parts = list[_Case](), list[_Case](), list[_Case]()
    for name, attribute in report.attributes.items():
        flags += of(attribute, attribute=name)
        theirs += of(attribute.incumbent, "incumbent", attribute=name)
        parts += of(attribute.actions.get("remove"), attribute=name, action="remove")
        # Without labels by category, abuse of one group may truly be of another kind than abuse of another.
        for category, part in attribute.categories.items() if view.by_category else ():
            parts += of(part, attribute=name, category=category)
    for cases in flags, theirs, parts:
        yield from sorted(cases, key=lambda case: -case[0].interval[0])
    main = "verdicts" if view.judged else "incumbent"
    compared = {name for name, attribute in report.attributes.items() if attribute.worst}
    for place, case in enumerate(of(report.across, main)):
        own, other = (name.partition(": ")[0] for name in (case[0].group, case[0].against))
        if own != other and (not place or (view.judged and own not in compared)):
            yield case
    yield from of(report.language_gap, main, attribute="language", language=True)


def _finding(
    view: TallyView, hurt: Hurt, source: Source, predictor: str, language: bool = False, **about: str
) -> Finding:
    speaker, tolerance = view.speaker, view.settings.tolerance
    if language:
        summary = speaker.language_gap(hurt)
    elif "category" in about:
        summary = speaker.category_gap(about["category"], hurt)
    else:
        summary = speaker.hurt(about.get("attribute", ""), hurt, removed="action" in about)
    size = f"between {' and '.join(map(points, hurt.interval))} percentage points, where {points(tolerance)} are"
    sure = "that the gap is" if hurt.interval[0] > tolerance else "that the gap is real, but its size is uncertain:"
    said = {
        "check": "gap",
        "predictor": predictor,
        "group": hurt.group,
        "against": hurt.against,
        "summary": by(predictor, summary),
        "certainty": f"95% sure {sure} {size} tolerated. It rests on {sum(hurt.rows):,} {speaker.unit}.",
        "next_step": next_step("gap", predictor, source),
    }
    return Finding.model_validate(said | about)


def _useless(view: TallyView, predictor: str, source: Source) -> Iterator[Finding]:
    own = view.overall(questions.incumbent if predictor == "incumbent" else questions.verdict)
    if not own or not (check := useless(own, view.settings.min_cell)):
        return
    who, rate = "Your present classifier" if predictor == "incumbent" else "This model", own.flag_rate or 0
    amount = "almost " * (0 < rate < 1) + check.removeprefix("flags_")
    said = {
        "summary": f"{who} flags {amount}, so a small gap is no sign that it is fair.",
        "certainty": f"Very sure: it flagged {share(rate)} of {own.rows:,} {view.speaker.unit}.",
        "next_step": next_step(check, predictor, source),
    }
    yield Finding.model_validate({"check": check, "predictor": predictor} | said)
