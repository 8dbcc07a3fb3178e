"""An alert as Slack and Alertmanager show it."""

from datetime import datetime, timedelta
from html import escape
from typing import Any

from ooc_stream.messages.audit import Alert
from ooc_stream.reports.conclusions import of_alert
from ooc_stream.text import printable

LEASE = timedelta(minutes=10)
"""Alertmanager resolves an alert by itself this long after it last heard of it."""

_SLACK_CHARS = 2900


def for_slack(alert: Alert, deployment: str, url: str | None) -> dict[str, Any]:
    """`url` is the alert's page in the console."""
    said = of_alert(alert)
    lines = [f"Resolved: {said.finding}"]
    if alert.state == "firing":
        lines = [said.finding, f"How sure: {said.certainty}", f"What to do: {said.next_step}"]
    began = f", since about {alert.since:%Y-%m-%d %H:%M} UTC" if alert.since and alert.state == "firing" else ""
    lines.append(f"{alert.state.upper()}: {alert.kind} in {alert.task} ({deployment}){began}")
    if alert.examples and not url:
        lines.append(
            f"The examples, to look up in the console or with `ooc-stream explain`: {', '.join(alert.examples)}"
        )
    # A group's name could otherwise ping a channel or become a link.
    text = escape("\n".join(map(printable, lines)), quote=False)[:_SLACK_CHARS]
    blocks = [{"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}]
    if url:
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": f"<{url}|See the comments>"}})
    return {"text": text.partition("\n")[0], "mrkdwn": False, "blocks": blocks}


def for_alertmanager(alert: Alert, deployment: str, url: str | None, now: datetime) -> dict[str, Any]:
    identity = alert.model_dump(include={"task", "kind", "check", "predictor", "attribute", "stratum"})
    identity["group"] = alert.hurt or alert.group  # The group that it is compared with may change while it fires.
    said = of_alert(alert)
    details = {"summary": alert.summary, "examples": ", ".join(alert.examples), "since": alert.since}
    details |= {"certainty": said.certainty, "next_step": said.next_step, "comments": url}
    return {
        "labels": {"alertname": f"Ooc{alert.kind.title()}", "deployment": deployment}
        | {name: value for name, value in identity.items() if value},
        "annotations": {name: str(value) for name, value in details.items() if value},
        "startsAt": min(alert.at or now, now),
        "endsAt": now + LEASE if alert.state == "firing" else now,
    } | ({"generatorURL": url} if url else {})
