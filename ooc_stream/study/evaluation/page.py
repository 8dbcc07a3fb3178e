"""The page of `eval --report`."""

from ooc_stream.reports.charts import Chart, Mark, scatter
from ooc_stream.reports.page import render
from ooc_stream.study.evaluation import tables
from ooc_stream.study.evaluation.results import Evaluation
from ooc_stream.word_diff import word_diff


def page(found: Evaluation) -> str:
    return render(__package__, "page.html", found=found, tables=tables, chart=_chart, word_diff=word_diff)


def _chart(found: Evaluation, attribute: str) -> Chart | None:
    """CI_Δ against macro-F1, or against the flag rate where there are no labels."""
    marks = [
        Mark(name, across, gap.ci_delta, gap.interval, "verdicts" if result.diagnosis else "baseline")
        for name, result in found.measured.items()
        if (gap := result.attributes[attribute]).ci_delta is not None
        and (across := result.macro_f1 if found.f1_rows else result.flag_rate) is not None
    ]
    return scatter("macro-F1" if found.f1_rows else "flag rate", "CI_Δ", marks) if len(marks) > 1 else None
