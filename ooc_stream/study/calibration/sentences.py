"""What `calibrate` found and what to do next, for the lead who must decide."""

from pathlib import Path

import orjson

from ooc_stream.figures.acceptance import RECALL_FALL
from ooc_stream.reports.conclusions import Conclusion
from ooc_stream.reports.words import counted, listed, points, share
from ooc_stream.study.calibration.capacity import FIXED_CAUSES
from ooc_stream.study.calibration.examples import FEWEST
from ooc_stream.study.calibration.report import Report

_ROUGH = 100
"""With fewer abusive rows than this, recall is known to no better than about ten points."""
_SOURCES = {"given": "given by you", "spot_check": "from spot checks", "queue": "from reviews and appeals"}


def headline(report: Report) -> str:
    return f"Calibration of {report.model}, from {counted(report.rows, 'label')}"


def conclusion(report: Report, out: Path) -> Conclusion:
    if report.faults:
        what = f"Point {report.point} of the fitted rule is not sound:" if report.point else "With the best thresholds,"
        finding = f"Nothing was written. {what} {report.faults[0]}."
        return Conclusion(finding, _certainty(report), remedy(report), "bad")
    setting = f"`calibration = {orjson.dumps(str(out)).decode()}` under `[policy]`"
    step = (
        f"Put {setting} in the configuration of a shadow. Once that has judged some labelled items, "
        "`ooc-stream compare` says whether to do the same for the live one."
    )
    if report.losses:
        finding = f"These thresholds keep within your limits, but at a price: {report.losses[0]}."
        step = (
            "If you can, run this again with looser limits. If you accept the loss, which `ooc-stream compare` would "
            f"fail, put {setting}."
        )
        return Conclusion(finding, _certainty(report), step, "doubt")
    if finding := _finding(report):
        return Conclusion(finding, _certainty(report), step, "good" if report.after else "doubt")
    step = f"Nothing needs to change. Run this again when you have more labels. To use the file anyway, put {setting}."
    return Conclusion("Today's thresholds are as good as these labels can show.", _certainty(report), step)


def remedy(report: Report) -> str:
    if sound := [str(point.number) for point in report.curve if not point.faults]:
        return f"Run this again with a sound point ({', '.join(sound)}), as in `--point {sound[0]}`."
    if report.point:
        return "Run this again without `--point` and `--by-group`, to get the best that the labels support."
    for flags, own in report.others.items():
        caught = "" if own.caught is None else f" and catch {own.caught:,.0f} abusive ones"
        return (
            f"Run this again with `{flags}` in place of your own limit. Of {own.items:,} items, that would send "
            f"{own.reviews:,.0f} to review{caught}."
        )
    return "If you gave a cap, raise the cap or `--max-recall-fall`. Otherwise label more rows, or try another model."


def _finding(report: Report) -> str:
    """Empty if the file gains nothing."""
    old, new = report.before, report.after
    if report.kind == "queue":
        return "These thresholds fit your review queue. It takes more labels to tell how well they judge."
    if not (old and new):
        return "Try these thresholds. They follow your moderators' decisions, but could not be measured yet."
    if report.kind == "rule":
        gain = "it treats groups more alike" if report.fairer else "it is more accurate, and no less fair"
        return f"Try the fitted rule: {gain}."
    gains = {
        "wrongly remove fewer comments": new.wrongly_removed < old.wrongly_removed,
        "catch more abuse": new.recall > old.recall,
        "flag fewer harmless comments": new.false_flags < old.false_flags,
        "send fewer comments to review": report.forecast.reviews < report.today.reviews,
        "fit the spot checks to your team": report.spot_check_rate != report.today.spot_check_rate,
    }
    if better := [gain for gain, holds in gains.items() if holds]:
        losses = ["wrongly remove more"] * (new.wrongly_removed > old.wrongly_removed)
        losses += ["catch less abuse"] * (old.recall - new.recall > RECALL_FALL)
        price = f", but {listed(losses)}" if losses else ""
        return f"Try these thresholds: they {listed(better)}{price}."
    return ""


def effect(report: Report) -> str:
    now, was = report.forecast, report.today
    said = f"{'In a day of' if report.per_day else 'Of every'} {now.items:,} items, "
    said += f"{now.removed:,.0f} would be removed (today {was.removed:,.0f}) and {now.reviews:,.0f} would go to review "
    said += f"(today {was.reviews:,.0f}). "
    if round(now.fixed_reviews):
        said += f"No calibration can spare {now.fixed_reviews:,.0f} of those reviews, which are {FIXED_CAUSES}. "
    said += f"Spot checks, of {share(report.spot_check_rate)} of items, add {now.spot_checks:,.0f}."
    if (old := report.before) and (new := report.after):
        said += (
            f" In the labelled sample it catches {share(new.recall)} of the {report.positive} rows (today "
            f"{share(old.recall)}), flags {share(new.false_flags)} of the harmless ones (today "
            f"{share(old.false_flags)}), and wrongly removes {new.wrongly_removed:,} (today {old.wrongly_removed:,})."
        )
        if old.gap is not None and new.gap is not None:
            said += (
                f" The gap between groups is {points(new.gap)} points (today {points(old.gap)}), where a perfectly "
                f"fair model would show {points(new.noise_floor or 0)}."
            )
    return said


def _certainty(report: Report) -> str:
    parts = [f"{report.labels[name]:,} {said}" for name, said in _SOURCES.items() if name in report.labels]
    sources = listed(parts) if len(parts) > 1 else f"all {_SOURCES[next(iter(report.labels), 'given')]}"
    said = f"It learnt from {counted(report.rows, 'label')}, {sources}."
    if report.kind == "queue":
        said = f"It rests on {report.traffic_rows:,} rows of traffic, and takes the model's scores at their word."
    if report.why_no_rule:
        said += f" It sets thresholds alone, since {report.why_no_rule}."
    if not report.after:
        return (
            f"{said} Only a random sample can measure what it catches and misses, and that needs {FEWEST} rows of each "
            f"label; so far it has {report.measured_rows:,} in all. Have the spot checks labelled, and run this again."
        )
    said += f" It was measured on the {report.measured_rows:,} that are a fair sample, each left out of its own fit."
    if report.abusive_rows < _ROUGH:
        said += f" Only {report.abusive_rows} of those are {report.positive}, so what it catches is a rough figure."
    if report.after.gap is None:
        said += " No two groups have enough rows to compare, so fairness was not measured."
    return said


def method(report: Report) -> str:
    today = (
        "by itself, with no calibration and no swapping" if report.kind == "rule" else "as it runs with no calibration"
    )
    return f"Today is the model {today}. A review counts as a flag. Brackets hold 95% intervals."
