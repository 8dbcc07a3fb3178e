"""What the figures show for certain. An alert tells of a change as it happens; a finding is about all the rows."""

from collections.abc import Iterator, Mapping

from ooc_stream.audit.rows import PREDICTORS
from ooc_stream.audit.summary import questions
from ooc_stream.audit.summary.view import TallyView
from ooc_stream.figures.acceptance import useless
from ooc_stream.messages.audit import Attribute, Finding, Gap
from ooc_stream.reports.audit.wording import measured
from ooc_stream.reports.sentences import Rated, by
from ooc_stream.reports.words import points, share


def findings(view: TallyView, attributes: Mapping[str, Attribute], across: Gap | None) -> Iterator[Finding]:
    """The gravest first: a useless model, then the surest gaps in the flags, then those in their parts."""
    for predictor in PREDICTORS:
        yield from _useless(view, predictor)
    ranked = sorted(attributes.items(), key=lambda each: -measured(each[1]).interval[0])
    for name, attribute in ranked:
        yield from _gap(view, attribute, attribute=name)
    for name, attribute in ranked:
        yield from _gap(view, attribute.incumbent, attribute=name, predictor="incumbent")
        if (removed := attribute.actions.get("remove")) and removed.ci_delta != attribute.ci_delta:
            yield from _gap(view, removed, attribute=name, action="remove")
        # Without labels by category, abuse of one group may truly be of another kind than abuse of another.
        for category, part in attribute.categories.items() if view.by_category else ():
            yield from _gap(view, part, attribute=name, category=category)
    if across and across.worst and across.worst.higher.partition(": ")[0] != across.worst.lower.partition(": ")[0]:
        judged = any(attribute.rows for attribute in attributes.values())
        yield from _gap(view, across, predictor="verdicts" if judged else "incumbent")


def _gap(view: TallyView, gap: Gap | None, predictor: str = "verdicts", **about: str) -> Iterator[Finding]:
    if not gap or not gap.worst or gap.interval[0] <= view.settings.tolerance:
        return
    stratum, names, speaker = gap.worst.stratum, (gap.worst.higher, gap.worst.lower), view.speaker
    cells = {cell.group: cell for cell in gap.cells if cell.stratum == stratum}
    higher, lower = (Rated(name, cells[name].rate or 0.0) for name in names)
    if "category" in about:
        summary = speaker.category_gap(about["category"], stratum, higher, lower)
    else:
        summary = speaker.gap(stratum, higher, lower, removed="action" in about)
    certainty = (
        f"95% sure that the gap is between {' and '.join(map(points, gap.interval))} percentage points, where "
        f"{points(view.settings.tolerance)} are tolerated. People labelled {sum(cells[name].n for name in names):,} "
        f"such {speaker.unit}."
    )
    said = {"check": "gap", "predictor": predictor, "summary": by(predictor, summary), "certainty": certainty}
    yield Finding.model_validate(said | about)


def _useless(view: TallyView, predictor: str) -> Iterator[Finding]:
    own = view.overall(questions.incumbent if predictor == "incumbent" else questions.verdict)
    if not own or not (check := useless(own, view.settings.min_cell)):
        return
    who, rate = "Your present classifier" if predictor == "incumbent" else "This model", own.flag_rate or 0
    amount = "almost " * (0 < rate < 1) + check.removeprefix("flags_")
    said = {
        "summary": f"{who} flags {amount}, so a small gap is no sign that it is fair.",
        "certainty": f"Very sure: it flagged {share(rate)} of {own.rows:,} {view.speaker.unit}.",
    }
    yield Finding.model_validate({"check": check, "predictor": predictor} | said)
