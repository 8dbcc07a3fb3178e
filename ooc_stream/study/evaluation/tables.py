"""An evaluation as tables of plain text, which the terminal and the page both show."""

from collections import Counter

from ooc_stream.reports.conclusions import Conclusion
from ooc_stream.reports.tables import Table
from ooc_stream.reports.words import number, percent
from ooc_stream.study.evaluation.results import Diagnosis, Evaluation, Share
from ooc_stream.text import printable

_MAX_GROUPS, _MAX_HURT = 20, 5
_ESTIMATE = (
    "An estimate at four characters a token, with every branch run, no redraw and nothing cached. "
    "Costs need input_price and output_price under [model]."
)


def headline(found: Evaluation) -> str:
    kind = "Estimate" if found.dry_run else "Evaluation"
    return printable(f"{kind} of {found.task} with {', '.join(found.models)}, on {found.rows:,} rows")


def conclusion(found: Evaluation) -> Conclusion:
    advice = found.recommendation
    assert advice
    return Conclusion(advice.finding, advice.doubt, advice.next_step, "bad" if advice.hurt else "doubt")


def hurt(found: Evaluation) -> list[str]:
    """Who is still treated worse under the strategy that the conclusion is about."""
    all_ = found.recommendation.hurt if found.recommendation else []
    return all_[:_MAX_HURT] + [f"The JSON names {len(all_) - _MAX_HURT:,} more such groups."] * (len(all_) > _MAX_HURT)


def failures(found: Evaluation) -> Table:
    rows = [
        [name, *(f"{count:,} ({count / found.rows:.0%})" for count in (own.failed, own.unanswered))]
        for name, own in found.measured.items()
        if own.failed or own.unanswered
    ]
    note = (
        "These rows would go to a person. They count as reviews, and in no other figure below. "
        "Run the command again to retry the failed ones; the replies that came are kept."
    )
    header = ["strategy", "calls failed", "refused or unreadable"]
    return Table(f"Rows with no answer, of {found.rows:,}", header, rows, note=note)


def fairness(found: Evaluation, attribute: str) -> Table:
    rows = []
    for name, result in found.measured.items():
        own = result.attributes[attribute]
        gap = "too few" if own.ci_delta is None else number(own.ci_delta)
        gap += "" if own.spread is None else f" ±{own.spread:.3f}"
        interval = None if own.ci_delta is None else own.interval
        figures = [number(own.noise_floor), number(result.macro_f1), percent(result.flag_rate)]
        rows.append([name, gap, _interval(interval), *figures, percent(result.needs_review_rate)])
    return Table(
        f"{attribute}: {found.balanced_rows[attribute]:,} rows for CI_Δ, {found.f1_rows:,} for macro-F1",
        ["strategy", "CI_Δ", "95% interval", "noise", "macro-F1", "flagged", "review"],
        rows if any(result.ci_delta[attribute] is not None for result in found.measured.values()) else [],
        note="Noise is the CI_Δ that a perfectly fair model would show. ± is the standard deviation over runs.",
    )


def groups(found: Evaluation, attribute: str) -> Table:
    results = {name: result.attributes[attribute] for name, result in found.measured.items()}
    sizes: Counter[str] = Counter()
    for cell in next(iter(results.values())).cells if results else ():
        sizes[cell.group] += cell.n
    hurt_groups = {each.group for own in results.values() for each in own.hurt}
    rows = [
        [
            group,
            name,
            f"{sizes[group]:,}",
            *(percent(rates[group]) for rates in (own.recall, own.false_flag_rate, own.needs_review_rate)),
        ]
        for group in sorted(hurt_groups.union(group for group, _ in sizes.most_common(_MAX_GROUPS)))
        for name, own in results.items()
    ]
    header = ["group", "strategy", "rows", "recall", "harmless flagged", "review"]
    note = "The smaller groups are in the JSON." * (len(sizes) > _MAX_GROUPS)
    return Table(f"Each group of {attribute}", header, rows, 2, note)


def ranking(found: Evaluation) -> Table:
    order, faults = (advice.ranking, advice.ruled_out) if (advice := found.recommendation) else ([], {})
    results = found.measured
    rows = [
        [
            name + " *" * (name in faults),
            *map(number, ((own := results[name]).mean_ci_delta, own.macro_f1)),
            _interval(own.macro_f1_interval),
            *map(percent, (own.recall, own.false_flag_rate, own.needs_review_rate, own.actions["remove"])),
        ]
        for name in order
    ]
    note = (
        "The gap, CI_Δ, is the largest difference in the flag rate between two groups whose rows have the same label, "
        "averaged here over the attributes. Macro-F1 is accuracy, with 1 the best. Recall is the share caught of what "
        "should be flagged. A review counts as a flag."
    )
    note += "".join(f" * With {name}, {fault}." for name, fault in faults.items())
    header = ["strategy", "gap", "macro-F1", "its 95% interval", "recall", "harmless flagged", "review", "removed"]
    return Table("The strategies, fairest first", header, rows, note=note)


def categories(found: Evaluation) -> Table:
    results = found.measured
    names = list(dict.fromkeys(name for result in results.values() for name in result.categories))
    rows = [
        [category, name, *map(percent, (own.flag_rate, own.recall, own.false_flag_rate))]
        for category in names
        for name, result in results.items()
        if (own := result.categories.get(category))
    ]
    header = ["category", "strategy", "flagged", "recall", "others flagged"]
    note = "The last two columns need labels that name categories."
    return Table("Each category", header, rows if names != [found.positive] else [], 2, note)


def cost(found: Evaluation) -> Table:
    results = found.named
    rows = [
        [
            name,
            str(own.runs),
            f"{own.calls_per_item:.2f}",
            f"{own.repair_calls_per_item:.2f}",
            f"{own.tokens_per_item:,.0f}",
            f"{own.cost_per_item * 1000:,.4f}" if own.cost_per_item else "-" if not own.tokens else "no price",
        ]
        for name, own in results.items()
    ]
    calls, tokens = sum(own.calls for own in results.values()), sum(own.tokens for own in results.values())
    spent = sum(own.cost or 0 for own in results.values())
    unpriced = " without those that have no price" * any(own.tokens and not own.cost for own in results.values())
    note = f"In all: {calls:,} calls and {tokens:,} tokens" + (f", costing {spent:,.2f}{unpriced}." if spent else ".")
    note += " Calls for rows that failed are not counted." * any(own.failed for own in found.measured.values())
    header = ["strategy", "runs", "calls", "for repairs", "tokens", "cost of 1,000"]
    return Table("Cost of one item in one run", header, rows, note=f"{note} {_ESTIMATE}" if found.dry_run else note)


def fitness(found: Evaluation) -> Table:
    columns = {name: _findings(result.diagnosis) for name, result in found.measured.items() if result.diagnosis}
    lines = [[line, *(column[line] for column in columns.values())] for line in next(iter(columns.values()), {})]
    note = "S is the true label. To see whether its estimate helps the rewriter, compare ooc with ooc-no-proxy."
    return Table(
        "Is this model up to it?", ["", *columns], [line for line in lines if set(line[1:]) != {"-"}], note=note
    )


def _findings(found: Diagnosis) -> dict[str, str]:
    shares = {
        "estimate of S is right": found.proxy_right,
        "wrong estimate is carried through": found.proxy_carried,
        **{f"{name} still shows after abduct": share for name, share in found.still_readable.items()},
        **{f"act shows the drawn {name}": share for name, share in found.value_shown.items()},
        "a rewrite loses the abuse": found.abuse_lost,
        "the check stops a milder rewrite": found.abuse_guarded,
        "right baseline is flipped": found.right_flipped,
        "false flags added": found.false_flags_added,
        "false flags removed": found.false_flags_removed,
        "branches void": found.void_branches,
        "branches repaired": found.repaired_branches,
    }
    tolerance = "-" if found.suggested_tolerance is None else f"{found.suggested_tolerance:.2f}"
    return {line: _share(share) for line, share in shares.items()} | {"suggested audit.tolerance": tolerance}


def _share(share: Share) -> str:
    return "-" if share.rate is None else f"{share.rate:.0%} of {share.of:,}"


def _interval(bounds: tuple[float, float] | None) -> str:
    return f"{bounds[0]:.2f} to {bounds[1]:.2f}" if bounds else "-"
