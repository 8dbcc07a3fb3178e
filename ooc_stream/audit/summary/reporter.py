"""One task's figures and alarms. The file path and the live path both feed this, and it has no I/O and no clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from ooc_stream.audit.alarms.alarms import Alarms, AlarmState
from ooc_stream.audit.rows import Batch
from ooc_stream.audit.summary import questions
from ooc_stream.audit.summary.findings import findings
from ooc_stream.audit.summary.timeline import Timeline
from ooc_stream.audit.summary.traffic import Recent
from ooc_stream.audit.summary.view import TallyView
from ooc_stream.audit.tally import Tally
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.messages.audit import Alert, Quality, Report, State
from ooc_stream.reports.audit.wording import measured
from ooc_stream.reports.conclusions import Source, next_step, of_alert
from ooc_stream.reports.words import duration, moment
from ooc_stream.settings.audit import AuditSettings


@dataclass
class Memory:
    """What cannot be counted again from the window's rows."""

    alarms: AlarmState = field(default_factory=AlarmState)
    recent: Recent = field(default_factory=Recent)
    timeline: Timeline = field(default_factory=Timeline)


class Reporter:
    def __init__(
        self,
        vocabulary: Vocabulary,
        settings: AuditSettings,
        window: int | timedelta | None,
        memory: Memory | None = None,
    ) -> None:
        """With no `window`, the figures cover every row. The caller keeps the tally to the window."""
        self.vocabulary, self.settings, self.window = vocabulary, settings, window
        self.source: Source = "ours"
        self.memory = memory or Memory()
        self.contexts = tuple(vocabulary.task.contexts) if vocabulary.task else ()
        self.tally = Tally(settings, self.contexts)
        self.alarms = Alarms(vocabulary, self.tally, self.memory.alarms)

    def add_traffic(self, batch: Batch) -> None:
        self.memory.recent.add(batch, self.vocabulary.positive, self.window)
        self.alarms.add_traffic(batch)

    def take_alerts(self) -> list[Alert]:
        raised, self.alarms.raised = self.alarms.raised, []
        for alert in (*raised, *self.memory.alarms.firing.values()):
            alert.next_step = next_step(alert.check, alert.predictor, self.source)
            _, alert.certainty, alert.next_step, _ = of_alert(alert)
        return sorted(raised, key=lambda alert: alert.row)

    def report(
        self,
        alerts: list[Alert],
        counts: Mapping[str, int],
        now: float = 0.0,
        seconds: float | None = None,
        stale: bool = False,
    ) -> Report:
        """`seconds` is how long the window's rows took to come."""
        view = TallyView(self.tally, self.vocabulary)
        names = [*self.contexts, *sorted(self.tally.attributes)]
        if self.window is None and self.tally.attributes:
            names = [name for name in names if name in self.tally.attributes]
        attributes = {name: view.attribute(name, seconds) for name in dict.fromkeys(names)}
        state: State = "not_enough_data"
        for attribute in attributes.values():
            for figures in filter(None, (attribute, attribute.baseline, attribute.incumbent)):
                if figures.state == "ok":
                    state = figures.state = "stale" if stale else "ok"
        counts = {**counts, "untracked": self.tally.untracked}
        strata = {cell.stratum for each in attributes.values() for cell in measured(each).cells}
        report = Report(
            task=self.vocabulary.name,
            at=moment(now),
            state="stale" if stale else state,
            window=_worded(self.window),
            tolerance=self.settings.tolerance,
            min_cell=self.settings.min_cell,
            positive=self.vocabulary.positive,
            unit=view.speaker.unit,
            strata={stratum: view.speaker.among(stratum) for stratum in sorted(strata)},
            overall=view.overall(questions.verdict) or Quality(),
            baseline=view.overall(questions.baseline),
            incumbent=view.overall(questions.incumbent),
            proxy_accuracy=view.proxy_accuracy(self.tally.labelled),
            attributes=attributes,
            across=view.across(),
            languages=view.languages(),
            language_gap=view.language_gap(),
            traffic=self.memory.recent.figures(self.settings.min_cell),
            counts={cause: count for cause, count in sorted(counts.items()) if count},
            alerts=alerts,
        )
        report.findings, report.doubts = findings(view, report, self.source)
        return report


def _worded(window: int | timedelta | None) -> str:
    if isinstance(window, timedelta):
        return f"the last {duration(window.total_seconds())}"
    return f"the last {window:,} labelled items" if window else "all rows"
