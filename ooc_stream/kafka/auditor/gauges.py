"""The latest reports as Prometheus gauges. A figure that lacks data has no sample, and is never 0."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ooc_stream import metrics
from ooc_stream.messages.audit import Report

_FIGURE = ["task", "attribute", "predictor"]
_FAIRNESS = {
    "ci_delta": ("The largest gap between two groups in one stratum.", _FIGURE),
    "ci_delta_low": ("The lower end of its 95% interval.", _FIGURE),
    "ci_delta_high": ("The upper end.", _FIGURE),
    "macro_f1": ("On the rows that name the attribute.", _FIGURE),
    "flag_rate": ("On the rows that name the attribute.", _FIGURE),
    "recall": ("The share flagged of a group's rows with the positive label.", [*_FIGURE, "group"]),
    "cell_rows": ("Of each cell that is large enough to be shown.", [*_FIGURE, "stratum", "group"]),
    "cell_flag_rate": ("Of each cell that is large enough to be shown.", [*_FIGURE, "stratum", "group"]),
    "needs_review_rate": ("By group.", ["task", "attribute", "group"]),
    "contested_rate": ("How often the named group would have decided the action.", ["task", "attribute", "group"]),
    "category_ci_delta": ("CI_Δ of the flags of one category.", ["task", "attribute", "category"]),
    "action_ci_delta": ("CI_Δ of one action.", ["task", "attribute", "action"]),
    "across_ci_delta": ("The largest gap between groups of any attributes.", ["task"]),
    "unreadable_texts": ("Recent texts in a language that has no lexicon.", ["task", "language"]),
    "lean": ("The gap in branch predictions between the drawn values of a context.", ["task", "context"]),
}
_HEALTH = {
    "state": ("1 for the report's state: ok, not_enough_data or stale.", ["task", "state"]),
    "alerts_firing": ("By kind: gap, drift or health.", ["task", "kind"]),
    "findings": ("Faults that the window's figures show for certain.", ["task"]),
    "left_out": ("What is not in the figures.", ["task", "cause"]),
    "undelivered_alerts": ("Alerts that wait for a receiver.", ["receiver"]),
    "read_to_timestamp_seconds": ("Every record from before this time has been read.", []),
}

Sample = tuple[str, Sequence[str], float | None]


@dataclass
class Gauges:
    reports: list[Report] = field(default_factory=list)
    undelivered: dict[str, int] = field(default_factory=dict)
    read_to: float = 0.0

    @contextmanager
    def registered(self) -> Iterator[None]:
        with ExitStack() as exits:
            for registry, names in (metrics.OWN, _HEALTH), (metrics.FAIRNESS, _FAIRNESS):
                registry.register(part := _Part(self, names))
                exits.callback(registry.unregister, part)
            yield

    def samples(self) -> Iterator[Sample]:
        yield from (sample for report in self.reports for sample in _samples(report))
        yield from (("undelivered_alerts", [name], count) for name, count in self.undelivered.items())
        yield "read_to_timestamp_seconds", [], self.read_to or None


@dataclass(eq=False)
class _Part(Collector):
    source: Gauges
    names: dict[str, tuple[str, list[str]]]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        own = {name: GaugeMetricFamily(f"ooc_audit_{name}", text, labels=by) for name, (text, by) in self.names.items()}
        for name, labels, value in self.source.samples():
            if name in own and value is not None:
                own[name].add_metric(labels, value)
        return iter(own.values())


def _samples(report: Report) -> Iterator[Sample]:
    task, kinds = report.task, Counter(alert.kind for alert in report.alerts)
    yield from (("state", [task, state], state == report.state) for state in ("ok", "not_enough_data", "stale"))
    yield from (("alerts_firing", [task, kind], kinds[kind]) for kind in ("gap", "drift", "health"))
    yield "findings", [task], len(report.findings)
    yield from (("left_out", [task, cause], count) for cause, count in report.counts.items())
    yield from (("lean", [task, context], lean.gap) for context, lean in report.traffic.lean.items())
    yield "across_ci_delta", [task], report.across.ci_delta if report.across else None
    yield from (("unreadable_texts", [task, code], n) for code, n in report.traffic.unreadable_languages.items())
    for name, attribute in report.attributes.items():
        yield from (("contested_rate", [task, name, g.group], g.contested_rate) for g in attribute.groups)
        for gauge, parts in ("category_ci_delta", attribute.categories), ("action_ci_delta", attribute.actions):
            yield from ((gauge, [task, name, part], each.ci_delta) for part, each in parts.items())
        yield from (("needs_review_rate", [task, name, g.group], g.needs_review_rate) for g in attribute.groups)
        own = {"verdicts": attribute, "baseline": attribute.baseline, "incumbent": attribute.incumbent}
        for predictor, figures in own.items():
            if figures is None:
                continue
            labels = [task, name, predictor]
            yield from [("macro_f1", labels, figures.macro_f1), ("flag_rate", labels, figures.flag_rate)]
            if figures.ci_delta is not None:
                values = figures.ci_delta, *figures.interval
                yield from zip(("ci_delta", "ci_delta_low", "ci_delta_high"), [labels] * 3, values, strict=True)
            for cell in figures.cells:
                if cell.rate is not None:
                    yield "cell_rows", [*labels, cell.stratum, cell.group], cell.n
                    yield "cell_flag_rate", [*labels, cell.stratum, cell.group], cell.rate
                    if cell.stratum == report.positive:
                        yield "recall", [*labels, cell.group], cell.rate
