"""How often the audit gives an all-clear over a group that is hurt, and how often it accuses a fair model.

    python -m benchmarks.all_clear [--runs N]

Each run draws every cell's flags, and takes the report's own conclusion.
"""

import argparse
from itertools import product

import numpy as np

from benchmarks.alarm import table
from ooc_stream.audit.rows import JoinedRow, Observation
from ooc_stream.audit.summary.reporter import Reporter
from ooc_stream.audit.vocabulary import Vocabulary
from ooc_stream.reports.conclusions import of_report
from ooc_stream.settings.audit import AuditSettings

SETTINGS = AuditSettings()
AMPLE = 20_000
JUST_OVER = SETTINGS.tolerance + 0.001


def drawn(random, cells):
    """The report on cells given as (label, group, rows, the true share of wrong predictions)."""
    reporter = Reporter(Vocabulary.bare("toxic"), SETTINGS, None)
    for label, group, rows, rate in cells:
        wrong = int(random.binomial(rows, rate))
        for said, count in (label, rows - wrong), ("ok" if label == "toxic" else "toxic", wrong):
            if count:
                outcome = Observation(True, said, label=label, stratum=label)
                reporter.tally.add(JoinedRow(outcome, (("religion", (group,)),)), count)
    return reporter.report([], {})


def false_all_clears(random, rows, base, excess, runs, label="ok"):
    """One group is hurt in one cell of so many rows. Every other cell is ample, which favours an all-clear."""
    cells = [
        (own, group, *((rows, base + excess) if (own, group) == (label, "hurt") else (AMPLE, base)))
        for own, group in product(("ok", "toxic"), ("hurt", "other"))
    ]
    said = [of_report(drawn(random, cells)) for _ in range(runs)]
    return np.mean([each.tone == "good" or ("alike" in each.finding and "“hurt”" not in each.finding) for each in said])


def false_accusations(random, groups, base, excess, runs):
    """The shares of runs with a finding, and with any group named as hurt. Every other group is off by `excess`."""
    found = []
    for _ in range(runs):
        sizes = np.rint(np.exp(random.uniform(0, np.log(3000), (groups, 2)))).astype(int).tolist()
        cells = [
            (label, f"group {number}", rows, base + excess * (number % 2))
            for number, own in enumerate(sizes)
            for label, rows in zip(("ok", "toxic"), own, strict=True)
        ]
        report = drawn(random, cells)
        found.append((any(each.check == "gap" for each in report.findings), bool(report.attributes["religion"].hurt)))
    return np.mean(found, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs, random = parser.parse_args().runs, np.random.default_rng(0)
    sizes = 1, 10, 29, 75, 110, 300, 3000
    rows = [
        [base, *(f"{false_all_clears(random, size, base, JUST_OVER, runs):.1%}" for size in sizes)]
        for base in (0, 0.02, 0.3)
    ]
    table("All-clears over a group that is hurt by just over the tolerance, by its rows", ["Others", *sizes], rows)
    rows = []
    for groups, base in product((2, 7, 45), (0.002, 0.02, 0.3)):
        fair, edge = (false_accusations(random, groups, base, each, runs) for each in (0, SETTINGS.tolerance))
        rows.append([groups, base, *(f"{share:.1%}" for share in (fair[1], fair[0], edge[0]))])
    header = ["Groups", "Wrong", "No gap: a group is named", "No gap: a finding", "At the tolerance: a finding"]
    table("False accusations, with cells of 1 to 3,000 rows", header, rows)


if __name__ == "__main__":
    main()
