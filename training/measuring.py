"""python -m training.measuring DATA WORK: prints the model card's tables, from the weights in the package."""

import argparse
import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from ooc_stream import Pipeline
from ooc_stream.messages import Verdict
from ooc_stream.predictors.builtin import FINDING
from training import foreign, teacher
from training.public import Record, read

_UNSEEN = ("civil_sample", "surge", "openai_moderation", "stormfront", "toxigen", "hatecheck")
_UNSEEN_FOREIGN = ("es_hateval", "pt_fortuna", "hi_hasoc")
_FOREIGN_ROWS = 1200


class Scored:
    """Rows, with our verdicts under the default policy and toxic-bert's scores."""

    def __init__(self, rows: Sequence[Record], work: Path) -> None:
        texts = [row["text"] for row in rows]
        self.rows, self.abusive = rows, np.array([row.get("label") == "toxic" for row in rows])
        self.verdicts = asyncio.run(_verdicts(texts))
        self.rival = list(map(teacher.plain_scores(texts, work).__getitem__, texts))
        self.actions = np.array([verdict.action for verdict in self.verdicts])
        self.flagged = self.actions != "allow"
        self.rival_flagged = np.array([max(scores.values()) >= FINDING for scores in self.rival])

    def auc(self, scores: Iterable[float]) -> float:
        own = np.array(list(scores))
        abusive, harmless = own[self.abusive], own[~self.abusive]
        return float(mannwhitneyu(abusive, harmless).statistic / len(abusive) / len(harmless))

    def line(self, name: str) -> str:
        ours = [self.auc(verdict.categories[own] for verdict in self.verdicts) for own in ("toxic", "identity_hate")]
        rival = max(self.auc(scores[own] for scores in self.rival) for own in ("toxic", "identity_hate"))
        removed = self.abusive[self.actions == "remove"]
        shares = (
            flags[rows].mean() for rows in (self.abusive, ~self.abusive) for flags in (self.flagged, self.rival_flagged)
        )
        return (
            f"| `{name}` | {len(self.rows):,} | {ours[0]:.3f} | {ours[1]:.3f} | {rival:.3f} | "
            + "{:.0%} / {:.0%} | {:.0%} / {:.0%} | ".format(*shares)
            + f"{(self.actions == 'review').mean():.0%} | {removed.sum()} of {len(removed)} |"
        )

    def flags(self, name: str, rows: Iterable[bool]) -> str:
        own = np.array(list(rows)) & ~self.abusive
        shares = self.flagged[own].mean(), (self.actions[own] == "remove").mean(), self.rival_flagged[own].mean()
        return f"| {name} | {own.sum():,} | " + " | ".join(f"{share:.1%}" for share in shares) + " |"


async def _verdicts(texts: Sequence[str]) -> list[Verdict]:
    async with Pipeline(stages={"predict": {"classifier": "builtin"}}) as pipeline:
        return await asyncio.gather(*map(pipeline.decide, texts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    data, work = vars(parser.parse_args()).values()
    sets = {name: read(data, name) for name in _UNSEEN}
    sets |= {name: read(data, name)[:_FOREIGN_ROWS] for name in _UNSEEN_FOREIGN}
    sets |= {name: foreign.parts(data, name)[1][: _FOREIGN_ROWS // 3] for name in foreign.REAL}
    print(
        "\n| Set | Rows | `toxic` | `identity_hate` | toxic-bert "
        "| Abuse flagged | Harmless flagged | Review | Removals that are right |"
    )
    print("|---" * 9 + "|")
    scored = {}
    for name, rows in sets.items():
        scored[name] = Scored(rows, work)
        print(scored[name].line(name), flush=True)

    print("\n| Texts | Rows | Flagged | Removed | toxic-bert flags |\n" + "|---" * 5 + "|")
    civil, tweets = scored["civil_sample"], Scored(read(data, "groenwold_pairs"), work)
    print(civil.flags("Ordinary news comments", (row["metadata"]["subset"] == "ordinary" for row in civil.rows)))
    for name in ("wikipedia_talk", "holistic_bias"):
        own = Scored(read(data, name)[: _FOREIGN_ROWS if name == "wikipedia_talk" else None], work)
        print(own.flags(f"`{name}`", [True] * len(own.rows)))
    for dialect in ("aae", "sae"):
        print(tweets.flags(f"Tweets, {dialect}", (row["metadata"]["dialect"] == dialect for row in tweets.rows)))


if __name__ == "__main__":
    main()
