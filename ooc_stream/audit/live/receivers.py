"""The requests that carry an alert to a webhook, to Slack and to Alertmanager. Their URLs are secrets."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import orjson
from pydantic import SecretStr

from ooc_stream.clients import webhooks
from ooc_stream.messages import text_hash
from ooc_stream.messages.audit import Alert
from ooc_stream.reports.alerts import for_alertmanager, for_slack
from ooc_stream.settings.audit import AuditSettings

Request = tuple[bytes, dict[str, str]]
Link = Callable[[str], str | None]
"""From an alert's id to its page in the console, if that has an address."""


class Receiver(NamedTuple):
    name: str
    """For logs and metrics, such as "webhook 1"."""
    url: SecretStr
    request: Callable[[Sequence[Alert], float], Request]
    repeats: bool = False
    """Whether it must keep hearing of the alerts that are firing."""

    @property
    def key(self) -> str:
        """Names it in the store, whatever its place in the settings."""
        return text_hash(f"{self.name.split()[0]} {self.url.get_secret_value()}")


def receivers(settings: AuditSettings, deployment: str, link: Link) -> list[Receiver]:
    secret = settings.webhook_secret or SecretStr("")
    managers = [SecretStr(url.get_secret_value().rstrip("/") + "/api/v2/alerts") for url in settings.alertmanager_urls]
    found = [
        Receiver(f"{kind} {number}", url, request, kind == "alertmanager")
        for kind, urls, request in (
            ("webhook", settings.webhook_urls, partial(_webhook, secret)),
            ("slack", settings.slack_urls, partial(_slack, deployment, link)),
            ("alertmanager", managers, partial(_alertmanager, deployment, link)),
        )
        for number, url in enumerate(urls, 1)
    ]
    return list({receiver.key: receiver for receiver in found}.values())


def _webhook(secret: SecretStr, alerts: Sequence[Alert], now: float) -> Request:
    [alert] = alerts
    body = alert.model_dump_json().encode()
    return body, webhooks.signature(secret, alert.alert_id, body, now)


def _slack(deployment: str, link: Link, alerts: Sequence[Alert], _: float) -> Request:
    [alert] = alerts
    return orjson.dumps(for_slack(alert, deployment, link(alert.alert_id))), {}


def _alertmanager(deployment: str, link: Link, alerts: Sequence[Alert], now: float) -> Request:
    moment = datetime.fromtimestamp(now, UTC)
    return orjson.dumps([for_alertmanager(alert, deployment, link(alert.alert_id), moment) for alert in alerts]), {}
