"""What the compose file and the chart share in their tests: a container as a plain process, and a first use."""

import re

from tests.support.deployment import comments, url_of
from tests.support.moderation import Visitor

TOKEN = "a" * 16


def relocated(text, mounts):
    """`mounts` has the folder that stands for each of a container's own."""
    targets = "|".join(map(re.escape, mounts))
    return re.sub(rf"(?<![\w/])(?:{targets})(?![\w-])", lambda match: str(mounts[match[0]]), text)


def start_container(processes, command, variables, mounts, cwd):
    own = {name: relocated(value, mounts) for name, value in variables.items()}
    return processes.start(*command, env=own, cwd=cwd)


def judge_audit_and_show(site, auditor, console):
    """Items get their verdicts, the audit counts them, and Ana finds them in the console."""
    site.publish([item | {"label": "non-toxic", "groups": {"religion": "muslim"}} for item in comments(6)])
    assert {verdict["status"] for verdict in site.verdicts(6)} == {"decided"}
    auditor.wait_until(lambda: any(report["overall"]["rows"] == 6 for report in site.read("audit")))
    moderator = Visitor(url_of(console))
    assert moderator.get("/audit").form("/sign-in")
    assert "ana" in moderator.post("/sign-in", {"token": TOKEN}).text.lower()
    console.wait_until(lambda: "Comments judged6" in moderator.get("/").text)
