"""Sets strategies side by side, from the files that `eval --traces` wrote.

    python -m benchmarks.strategies POSITIVE TRACES...

Files may hold different rows, as when each attribute has a run of its own. Beside `eval`'s figures it gives the recall
of the vote alone, in which a contested item is no catch, and the tokens that the model read and wrote.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks.report import markdown
from ooc_stream.figures.gaps import gap_of
from ooc_stream.figures.quality import Judged, f1_interval, quality

_MIN_CELL = 10


def within(value, interval):
    return "{:.2f} ({:.2f} to {:.2f})".format(value, *interval)


def voted(line):
    """The majority's answer. `edit` gives none for a contested item, so there the mean score stands for it."""
    verdict = line["trace"]["verdict"]
    return line["prediction"] or (verdict["score"] is not None and verdict["score"] > 0.5)


def fairness(lines, positive):
    rows = [
        Judged(line["counted"], line["label"], line["stratum"], line["groups"], review=line["action"] == "review")
        for line in lines
    ]
    found, figures, recalls = quality(rows, positive), {}, {}
    for name in sorted({name for row in rows for name in row.groups}):
        gap = gap_of(rows, name, positive, _MIN_CELL)
        figures[f"CI_Δ, {name}"] = within(gap.ci_delta, gap.interval)
        recalls |= {f"Recall, {cell.group}": f"{cell.rate:.2f}" for cell in gap.cells if cell.stratum == positive}
    votes = [voted(line) in (positive, True) for line in lines if line["label"] == positive and line["counted"]]
    return figures | {
        "Macro-F1": within(found.macro_f1, f1_interval(rows, positive)),
        "Recall": f"{found.recall:.2f}",
        "Recall of the vote alone": f"{fmean(votes):.2f}",
        **recalls,
        "Others flagged": f"{found.false_flag_rate:.0%}",
        "To review": f"{found.needs_review_rate:.0%}",
    }


def work(lines, positive):
    caught = [line["trace"] for line in lines if line["label"] == line["trace"]["verdict"]["baseline"] == positive]
    answers = [[branch["prediction"] for branch in trace["branches"] if branch["prediction"]] for trace in caught]
    lost = [answer != positive for own in answers for answer in own]
    usage = {name: fmean(line["usage"][name] for line in lines) for name in lines[0]["usage"]}
    return {
        "Versions of a caught text that pass": f"{sum(lost)} of {len(lost)}" if lost else "",
        "Calls": f"{usage['calls']:.1f}",
        "Tokens read": f"{usage['prompt_tokens']:,.0f}",
        "Tokens written": f"{usage['completion_tokens']:.0f}",
    }


def main():
    positive, *paths = sys.argv[1:]
    runs = defaultdict(dict)
    for line in (json.loads(line) for path in paths for line in Path(path).read_bytes().splitlines()):
        runs[line["strategy"]][line["run"], line["id"]] = line
    columns = [fairness(own, positive) | work(own, positive) for own in ([*run.values()] for run in runs.values())]
    print(markdown(["", *runs], [[name, *(column[name] for column in columns)] for name in columns[0]]))


if __name__ == "__main__":
    main()
