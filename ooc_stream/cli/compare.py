"""`compare PREFIX`: this deployment's verdicts against another's."""

import json
import time
from argparse import Namespace

from rich.console import Console

from ooc_stream.errors import SetupError
from ooc_stream.reports.audit.terminal import show
from ooc_stream.reports.tables import Table, print_tables
from ooc_stream.settings import Settings
from ooc_stream.study.comparison import compare
from ooc_stream.text import printable

_RESULTS = {
    "pass": "{} passes, and may take the place of {}",
    "fail": "{} fails, and should not take the place of {}",
    "too_early": "It is too early to say whether {} may take the place of {}",
}


async def run(args: Namespace, settings: Settings) -> int:
    prefix = args.other or settings.kafka.shadow_of
    if prefix in (None, settings.kafka.topic_prefix):
        raise SetupError("give the topic prefix of another deployment to compare with")
    found, reports = await compare(settings, prefix, time.time() - args.since if args.since else 0)
    trial = found["trial"]
    status = int(args.fail_unless_passed and trial["result"] != "pass")
    if args.json:
        print(json.dumps(found | {"audits": {name: each.model_dump(mode="json") for name, each in reports.items()}}))
        return status
    ours, theirs = reports
    print(printable(f"{_RESULTS[trial['result']].format(ours, theirs)}: {'; '.join(trial['reasons'])}."))
    print(f"{found['both']:,} texts have a verdict from both {theirs} and {ours}; they agree on {found['agree']:,}")
    for change in found["changes"]:
        said = f"{change['count']:,} are {change['theirs']} in {theirs} and {change['ours']} in {ours}"
        if change["now_right"] or change["now_wrong"]:
            said += f" (by the labels, {change['now_right']:,} become right and {change['now_wrong']:,} wrong)"
        print(printable(f"  {said}, such as {', '.join(change['examples'])}"))
    if found["skipped"]:
        print(f"{found['skipped']:,} records could not be read as a verdict or a label, and were skipped")
    console = Console()
    for title in "actions", "categories":
        rows = [[name, *(f"{count:,}" for count in counts.values())] for name, counts in found[title].items()]
        print_tables(console, Table(f"Texts by {title}", ["", "both", f"only {ours}", f"only {theirs}"], rows))
    for prefix, report in reports.items():
        console.rule(prefix, align="left")
        show(report, console)
    return status
