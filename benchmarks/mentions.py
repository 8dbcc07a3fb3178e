"""How much the lexicons find, how fast, and what it costs in texts scored: python -m benchmarks.mentions

No model takes part. The English lists were tuned on the rows of `measuring_hate` whose id has an even CRC-32, so only
the others are counted.
"""

import gzip
import json
import re
import sys
import time
from collections import Counter, defaultdict
from importlib.resources import files
from statistics import fmean, median
from zlib import crc32

from benchmarks.texts import DATA, NO_DATA
from ooc_stream.mentions import LANGUAGES, attributes, plain, read
from ooc_stream.mentions.marking import mark
from ooc_stream.method.swap.editor import Editor
from ooc_stream.policy.catalogue import load_task


def rows(name):
    path = DATA / f"{name}.jsonl"
    content = gzip.decompress(path.with_suffix(".jsonl.gz").read_bytes()) if "/" in name else path.read_bytes()
    return [json.loads(line) for line in content.splitlines()]


def chat(language):
    """The distinct lines of ChatterBot's corpus, from the package chatterbot-corpus."""
    texts = (path.read_text(encoding="utf-8") for path in (files("chatterbot_corpus") / "data" / language).iterdir())
    return {line.strip("'\" ") for text in texts for line in re.findall(r"(?m)^[- ] - (.+)", text)}


def table(*lines):
    head, *body = (f"| {' | '.join(map(str, line))} |" for line in lines)
    print(head, "|---" * len(lines[0]) + "|", *body, "", sep="\n", flush=True)


def languages():
    found, told = defaultdict(list), defaultdict(list)
    for row in rows("hatecheck") + rows("hatecheck_languages"):
        language, reading = row["metadata"]["language"], read(row["text"])
        told[language].append(reading.language == language)
        found[language] += [group in reading.groups.get(name, ()) for name, [group] in row.get("groups", {}).items()]
    table(
        ["Language", *LANGUAGES],
        ["Targets found", *(f"{fmean(found[language]):.1%}" for language in LANGUAGES)],
        ["Language named rightly", *(f"{fmean(told[language]):.1%}" for language in LANGUAGES)],
    )


def detection():
    def line(name, language, texts):
        readings = list(map(read, texts))
        shares = (
            (reading.language in (language, "und") for reading in readings),
            (reading.languages <= {"en", "und"} for reading in readings),
            (not reading.readable for reading in readings),
        )
        return [name, f"{len(readings):,}", *(f"{fmean(share):.1%}" for share in shares)]

    sets = {"unseen/groenwold_pairs": "en", "train/davidson": "en", "unseen/civil_sample": "en"}
    sets |= {"unseen/es_hateval": "es", "unseen/pt_fortuna": "pt", "unseen/hi_hasoc": "hi", "train/de_germeval": "de"}
    others = {"russian": "ru", "japanese": "ja", "turkish": "tr", "indonesian": "id", "swedish": "sv"}
    english = chat("english")  # Some of the others keep lines of it.
    table(
        ["Texts", "Count", "Language named rightly", "Read as English alone", "Unreadable"],
        *(line(f"`{name}`", code, [row["text"] for row in rows(name)[-3000:]]) for name, code in sets.items()),
        *(
            line(name.title(), code, [text for text in chat(name) - english if len(text) >= 20])
            for name, code in others.items()
        ),
    )


def real_comments():
    rated, found, both = Counter(), Counter(), Counter()
    for row in rows("measuring_hate"):
        if crc32(row["id"].encode()) % 2:
            theirs, ours = set(row.get("groups", ())), set(read(row["text"]).groups)
            for counter, names in ((rated, theirs), (found, ours), (both, theirs & ours)):
                counter.update([*names, *["all"] * len(names)])
    table(
        ["Attribute", "Raters saw", "Found", "Precision"],
        *(
            [name, f"{rated[name]:,}", f"{both[name] / rated[name]:.1%}", f"{both[name] / found[name]:.1%}"]
            for name in [*attributes(), "all"]
            if rated[name]
        ),
    )


def microseconds(text):
    started = time.thread_time_ns()
    seen = plain(text)
    mark(seen, read(seen).hits)
    return (time.thread_time_ns() - started) / 1000


def speed():
    """Each text is timed once, the first time that it is read, after others have loaded the lexicons."""
    lines = []
    for name in ("measuring_hate", "wikipedia_talk", "hatecheck_languages"):
        texts = [row["text"] for row in rows(name)]
        for text in texts[::2]:
            read(text)
        times = [microseconds(text) for text in texts[1::2]]
        lines.append([f"`{name}`", f"{median(map(len, texts)):.0f}", f"{median(times):.0f}", f"{fmean(times):.0f}"])
    prose = " ".join(row["text"] for row in rows("wikipedia_talk"))
    read(prose[:100_000].upper())
    lines += [["One long text", f"{size:,}", f"{microseconds(prose[:size]):,.0f}", ""] for size in (10_000, 100_000)]
    table(["Texts", "Characters (median)", "Median µs", "Mean µs"], *lines)


def cost():
    """The baseline, and each fill that differs from the text."""
    texts, lines = [row["text"] for row in rows("wikipedia_talk")], []
    for task in ("toxic_comments_paper", "toxic_comments"):
        editor = Editor(load_task(task).contexts)
        slotted = [editor.slot(text, list(editor.contexts)) for text in texts]
        scored = (
            fmean(
                len({text, *(fill.text for fill in editor.fills(slots, "", limit))})
                for text, slots in zip(texts, slotted, strict=True)
            )
            for limit in (32, 4)
        )
        with_cue = fmean(bool(editor.replaceable(text)) for text in texts)
        lines.append([f"`{task}`", f"{with_cue:.1%}", *(f"{count:.2f}" for count in scored)])
    table(["Task", "Texts with a cue", "Scored, with a classifier", "With a language model"], *lines)


if __name__ == "__main__":
    if not DATA.is_dir():
        sys.exit(NO_DATA)
    for part in (speed, languages, detection, real_comments, cost):
        part()
