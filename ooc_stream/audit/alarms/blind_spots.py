"""The ways in which a gap test can be blind."""

from collections import defaultdict

import numpy as np

from ooc_stream.audit.alarms.alerts import Subject
from ooc_stream.audit.alarms.gap_tests import BET, LAST, MAX_WATCHED, SEEN, GapTests
from ooc_stream.reports.sentences import Speaker, people

_SILENT_ROWS = 1000
_SILENT_EXPECTED = 30
_UNMATCHED_ROWS = 200


def blind_spots(
    tests: dict[str, GapTests], min_cell: int, position: int, speaker: Speaker
) -> dict[Subject, tuple[str, int]]:
    """Each with what is wrong, and about at which row it began."""
    gaps = {subject: each for name, each in tests.items() if (subject := Subject.named(name)).check == "gap"}
    large: dict[tuple[str, str], set[str]] = defaultdict(set)
    for subject, each in gaps.items():
        large[subject[1:3]].update(each.groups[g] for g in np.flatnonzero(each.totals[:, SEEN] >= _SILENT_ROWS))
    blind: dict[Subject, tuple[str, int]] = {}
    for subject, each in gaps.items():
        seen, last = each.totals[:, SEEN], each.totals[:, LAST]
        patience = np.maximum(_SILENT_ROWS, _SILENT_EXPECTED * last / np.maximum(seen, 1))
        lapsed = np.flatnonzero((seen >= min_cell) & (each.seen - last >= patience))
        silent = {each.groups[g]: int(each.seen - last[g]) for g in lapsed}
        if each.seen >= _SILENT_ROWS and len(each.groups) < MAX_WATCHED:
            silent |= dict.fromkeys(sorted(large[subject[1:3]] - set(each.groups)), each.seen)
        for group, rows in silent.items():
            since = round(position * (1 - rows / each.seen))
            lately = f"none of the last {rows:,} labelled {speaker.among(subject.stratum)} was about them"
            summary = f"The audit cannot tell how {people(group)} are treated: {lately}."
            blind[subject._replace(check="no_data", group=group)] = summary, since
        if len(seen) > 1 and seen[g := np.argsort(seen)[-2]] >= _UNMATCHED_ROWS and each.totals[g, BET] < seen[g] / 3:
            summary = f"No alert can be raised by {subject.attribute}, since the labels seem to be sorted by group."
            blind[subject._replace(check="unmatched")] = summary, 0
    return blind
