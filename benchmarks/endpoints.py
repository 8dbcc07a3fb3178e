"""Each route of the moderation API, from one short comment to the most that a request may hold."""

import itertools
import time
from collections import Counter
from statistics import median

import orjson

from benchmarks import texts
from benchmarks.report import note
from benchmarks.serve import INSTANT, started

_PAGES = ("/readyz", "/healthz", "/metrics", "/openapi.json", "/$discovery/rest")
_SCORES = {"TOXICITY": {"summaryScore": {"value": 1}}}
_BODIES = {
    "/v1/verdicts": lambda text: {"id": "one", "text": text},
    "/v1/moderations": lambda text: {"input": text},
    "/v1alpha1/comments:analyze": lambda text: {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}},
    "/v1alpha1/comments:suggestscore": lambda text: {"comment": {"text": text}, "attributeScores": _SCORES},
}


async def measure(rig, report):
    comments, rows = (row["text"] for row in texts.rows(10**9, texts.read("wikipedia_talk"))), []

    def text(characters):
        return " ".join(itertools.islice(comments, characters // 20))[:characters] if characters else next(comments)

    cases = [(path, "", lambda: None) for path in _PAGES]
    for (path, body), size in itertools.product(_BODIES.items(), (0, 2000, 20_000, 100_000)):
        cases.append((path, f"{size:,} characters" if size else "A comment", lambda b=body, n=size: b(text(n))))
    cases.append(("/v1/moderations", "128 comments", lambda: {"input": list(itertools.islice(comments, 128))}))

    async with started(rig, INSTANT, None) as target:
        for path, size, make in cases:
            times, outcomes = [], Counter()
            for body in [make() for _ in range(rig.size(15, 2))]:
                body, since = body and orjson.dumps(body), time.perf_counter()
                outcomes[str(await target.request(path, body))] += 1
                times.append((time.perf_counter() - since) * 1000)
            rows.append([f"`{path}`", size, f"{times[0]:.1f}", f"{median(times):.1f}", ", ".join(outcomes)])
            note(rows[-1])
    report.table(
        "Each route, as its request grows",
        f"One client, an instant stand-in classifier, and comments of {texts.source('wikipedia_talk')}.",
        ["Route", "Request", "First, ms", "Median, ms", "Answers"],
        rows,
    )
