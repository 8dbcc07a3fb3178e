"""The alarm against other rules, and the interval's coverage, on seeded simulated streams: python -m benchmarks.alarm

Every stream has one attribute, two groups and two equal strata, so each stratum sees half of the labelled items. A gap
opens in one stratum. Delays and false alarms are counted in labelled items.

Our alarm gets rows of random groups. The windows and Chugg's test get the groups in perfect rotation, which helps them.
"""

import argparse
import copy
from typing import NamedTuple

import numpy as np

from ooc_stream.audit.alarms.gap_tests import GapTests
from ooc_stream.figures.gaps import gap
from ooc_stream.figures.rates import Rate
from ooc_stream.settings.audit import AuditSettings

DEFAULTS = AuditSettings()
TOLERANCE = DEFAULTS.tolerance
GAPS = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6)
WINDOWS = np.unique(np.geomspace(6, 6000, 31).astype(int))
FAIR_ITEMS = 100_000
LONGEST = 400_000
"""A run with no alarm after so many items counts as never."""


class Setting(NamedTuple):
    base: float
    """The flag rate of both groups until the gap opens."""
    others: int
    """Rows of the larger group for each of the group whose rate rises."""

    def __str__(self):
        return f"flag rate {self.base}, groups {100 // (1 + self.others)}/{100 - 100 // (1 + self.others)}"


SETTINGS = (Setting(0.2, 1), Setting(0.35, 1), Setting(0.05, 1), Setting(0.2, 4))


class Ours:
    """One stratum's stream through the product's own test, with the capital that `Alarms` gives it."""

    def __init__(self, budget):
        self.budget, self.rows, self.comparison = budget, 0, GapTests()
        self.comparison.admit(["a", "b"], lambda _: 0)

    def feed(self, random, count, rate_a, rate_b, others):
        """The rows of this call, from 1, at which an alert fired."""
        rows = np.ones((count, 7))
        rows[:, 0] = rows[:, 1] = 2 * (self.rows + 1 + np.arange(count))
        rows[:, 4] = random.random(count) >= 1 / (1 + others)
        rows[:, 5] = random.random(count) < np.where(rows[:, 4], rate_b, rate_a)
        found = self.comparison.add(rows, TOLERANCE, self.budget)
        fired = [each.position // 2 - self.rows for each in found if each.firing]
        self.rows += count
        return fired


def our_false_alarms(random, budget, items, base, difference, others):
    """Both strata are alike and independent, so one stream of all the items stands for the two."""
    ours, step = Ours(budget), 50_000
    rates = (lambda: random.uniform(0.05, 0.9)) if base is None else (lambda: base)
    alarms = 0
    for _ in range(items // step):
        lower = np.repeat([rates() for _ in range(step // 500)], 500)
        alarms += len(ours.feed(random, step, lower + difference, lower, others))
    return alarms


def our_delays(random, budget, setting, runs, fair_items):
    delays = {size: [] for size in GAPS}
    for _ in range(runs):
        before = Ours(budget)
        if fair_items:
            before.feed(random, fair_items // 2 + random.integers(50), setting.base, setting.base, setting.others)
        for size in GAPS:
            ours, step = copy.deepcopy(before), int(20 * (1 + setting.others) / (size - TOLERANCE) ** 2)
            while not (fired := ours.feed(random, step, setting.base + size, setting.base, setting.others)):
                pass
            delays[size].append(2 * (ours.rows - step - before.rows + fired[0]))
    return {size: float(np.median(found)) for size, found in delays.items()}


def rounds(random, shape, rate_a, rate_b, others):
    """Each round is one row of the first group and `others` of the second. Gives the flags of each."""
    return random.random(shape) < rate_a, random.binomial(others, rate_b, shape)


def window_statistics(sums_a, sums_b, window, others):
    """Over the last `window` rounds: the gap itself, and its excess over the tolerance in standard errors."""
    a, b = ((sums[..., window:] - sums[..., :-window]).astype(np.float32) for sums in (sums_a, sums_b))
    observed = np.abs(a - b / np.float32(others)) / np.float32(window)
    pooled = (a + b + np.float32(0.5)) / np.float32(window * (1 + others) + 1)
    return observed, (observed - np.float32(TOLERANCE)) / np.sqrt(pooled * (1 - pooled))


def window_thresholds(random, budget, others):
    """For each window and statistic, the lowest threshold that keeps the budget at the tolerance, at each base rate."""
    segment, segments = budget // (1 + others) // 10, 200
    thresholds = np.zeros((len(WINDOWS), 2))
    for base in 0.02, 0.2, 0.475, 0.9:
        peaks = np.zeros((segments, len(WINDOWS), 2))
        for run in range(segments):
            flags = rounds(random, segment + WINDOWS[-1], base + TOLERANCE, base, others)
            sums = [np.cumsum(each, dtype=np.int32) for each in flags]
            for at, window in enumerate(WINDOWS):
                own = (each[-segment - window :] for each in sums)
                peaks[run, at] = [each.max() for each in window_statistics(*own, window, others)]
        thresholds = np.maximum(thresholds, np.quantile(peaks, np.exp(-0.1), axis=0, method="lower"))
    return thresholds


def best_window_delays(random, thresholds, setting, runs):
    """For each gap, the least median delay over the windows, by statistic."""
    best = {}
    for size in GAPS:
        length, lead = int(25 / (size - TOLERANCE) ** 2), WINDOWS[-1]
        rate = np.where(np.arange(lead + length) < lead, setting.base, setting.base + size)
        flags = rounds(random, (runs, lead + length), rate, setting.base, setting.others)
        sums = [np.cumsum(each, axis=1, dtype=np.int32) for each in flags]
        medians = []
        for window, limits in zip(WINDOWS, thresholds, strict=True):
            statistics = window_statistics(*(each[:, lead - window :] for each in sums), window, setting.others)
            medians.append([np.median(first(each > limit)) for each, limit in zip(statistics, limits, strict=True)])
        best[size] = np.min(medians, axis=0) * 2 * (1 + setting.others)
    return best


def first(alarms):
    """For each run, the step of its first alarm, from 1."""
    return np.where(alarms.any(axis=1), alarms.argmax(axis=1) + 1.0, np.inf)


def periodic(random, runs, windows, base, differences, bootstrap):
    """Looks once for each 2,000 items. Clarify's rule wants the 95% bootstrap interval outside the tolerance."""
    n = DEFAULTS.window // 4
    a = random.binomial(n, base + np.array(differences), (runs, windows, 2)) / n
    b = random.binomial(n, base, (runs, windows, 2)) / n
    if not bootstrap:
        return (np.abs(a - b) > TOLERANCE).any(axis=2)
    again = (random.binomial(n, a, (200, *a.shape)) - random.binomial(n, b, (200, *b.shape))) / n
    low, high = np.quantile(again, [0.025, 0.975], axis=0)
    return ((low > TOLERANCE) | (high < -TOLERANCE)).any(axis=2)


def chugg(random, runs, base, schedule):
    """Testing by betting with online Newton steps (Chugg et al.), one test for each stratum and direction, 5% in all.

    `schedule` has (items, the gap in each stratum). Gives each run's first alarm, in items after the first part.
    """
    signs = np.array([1, -1])
    stake, wealth, squares = np.zeros((3, runs, 2, 2))
    found, items = np.full(runs, np.inf), -schedule[0][0]
    for length, differences in schedule:
        for _ in range(length // 400):
            a, b = rounds(random, (100, runs, 2), base + np.array(differences), base, 1)
            for outcome in (a - b)[..., None] * signs - TOLERANCE:
                factor = 1 + stake * outcome
                wealth += np.log(factor)
                squares += (slope := outcome / factor) ** 2
                stake = np.clip(stake + 2 / (2 - np.log(3)) * slope / (1 + squares), 0, 0.5)
                items += 4
                if wealth.max() >= np.log(4 / 0.05):
                    rejected = (wealth >= np.log(4 / 0.05)).any(axis=(1, 2))
                    found[rejected], wealth[rejected] = np.minimum(found[rejected], items), -np.inf
            if np.isfinite(found).mean() > 0.5:
                return found
    return found


def coverage(random, groups, n, base, truth, runs):
    inside = 0
    for _ in range(runs):
        rates = {}
        for stratum in "01":
            for group in range(groups):
                hits = int(random.binomial(n, base + truth * (stratum == "0" and group == 0)))
                rates[stratum, str(group)] = Rate(n, hits, n, hits, n)
        low, high = gap(rates).interval
        inside += low <= truth <= high
    return inside / runs


def table(title, header, rows):
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def count(value):
    return f"{value:,.0f}" if np.isfinite(value) else f"over {LONGEST:,}"


def between(items, alarms):
    return count(items / alarms) if alarms else f"none in {items:,}"


def compare_with_windows(random, budget, runs):
    thresholds = {others: window_thresholds(random, budget, others) for others in {each.others for each in SETTINGS}}
    rows = []
    for setting in SETTINGS:
        ours = our_delays(random, budget, setting, runs, 10_000)
        best = best_window_delays(random, thresholds[setting.others], setting, runs)
        rows.append([setting, "our delay", *(count(ours[size]) for size in GAPS)])
        for at, name in enumerate(["over the best window on the gap", "over the best window on its z-score"]):
            rows.append(["", name, *(f"{ours[size] / best[size][at]:.2f}" for size in GAPS)])
    table("Median delay, and its ratio to the best window in hindsight", ["Stream", "Gap", *GAPS], rows)


def compare_with_rules(random, budget, runs, items):
    base, sizes, at_tolerance = 0.2, (0.1, 0.2, 0.4), (TOLERANCE, TOLERANCE)
    fresh, late = (our_delays(random, budget, Setting(base, 1), runs // 2, fair) for fair in (0, FAIR_ITEMS))
    alarms = [our_false_alarms(random, budget, items, base, difference, 1) for difference in (0, TOLERANCE)]
    rows = [["Ours", *(between(items, n) for n in alarms), *(f"{count(fresh[s])} / {count(late[s])}" for s in sizes)]]
    for name, bootstrap in ("Threshold", False), ("Clarify's rule", True):
        alarms = [periodic(random, 100, 100, base, each, bootstrap).sum() for each in ((0, 0), at_tolerance)]
        delays = [np.median(first(periodic(random, runs, 20, base, (size, 0), bootstrap))) for size in sizes]
        delays = [count(delay * DEFAULTS.window) for delay in delays]
        rows.append([name, *(between(10_000 * DEFAULTS.window, n) for n in alarms), *(f"{d} / {d}" for d in delays)])
    rejected = [np.isfinite(chugg(random, runs, base, [(FAIR_ITEMS, each)])).mean() for each in ((0, 0), at_tolerance)]
    delays = [
        " / ".join(
            count(np.median(chugg(random, runs // 2, base, [(fair, (0, 0)), (LONGEST, (size, 0))])))
            for fair in (0, FAIR_ITEMS)
        )
        for size in sizes
    ]
    rows.append(["Chugg's test", *(f"{share:.1%} of runs" for share in rejected), *delays])
    header = ["Rule", "Items per false alarm, no gap", "At the tolerance", *(f"Delay, gap {size}" for size in sizes)]
    table(f"Other rules. Delays are from the start / after {FAIR_ITEMS:,} fair items", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=DEFAULTS.items_per_false_alarm)
    parser.add_argument("--runs", type=int, default=300)
    args = parser.parse_args()
    random, items = np.random.default_rng(0), 30 * args.budget
    compare_with_windows(random, args.budget, args.runs)
    compare_with_rules(random, args.budget, args.runs, items)
    nulls = {"Flag rate 0.475": (0.475, 1), "Flag rate 0.02": (0.02, 1), "Groups 10/90, rate jumping": (None, 9)}
    rows = [
        [name, between(items, our_false_alarms(random, args.budget, items, base, TOLERANCE, others))]
        for name, (base, others) in nulls.items()
    ]
    table("Our alarm with the gap at the tolerance itself", ["Stream", "Items per false alarm"], rows)
    cases = [(groups, n, base) for groups in (2, 7) for n, base in ((30, 0.5), (30, 0.05), (500, 0.2))]
    rows = [[*case, *(f"{coverage(random, *case, truth, 2000):.1%}" for truth in (0, 0.05, 0.3))] for case in cases]
    table("Coverage of the 95% interval", ["Groups", "Rows a cell", "Flag rate", "True CI_Δ 0", "0.05", "0.3"], rows)


if __name__ == "__main__":
    main()
