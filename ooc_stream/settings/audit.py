"""The `[audit]` table."""

from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, SecretStr, TypeAdapter, model_validator

from ooc_stream.messages.fields import tidy
from ooc_stream.settings.secret import Secret
from ooc_stream.settings.section import Duration, Section


def _window(value: Any) -> Any:
    """A bare number counts items, also when it comes as text from the environment or a flag."""
    counted = isinstance(value, int | float) or (isinstance(value, str) and value.strip().lstrip("-").isdigit())
    try:
        return TypeAdapter(PositiveInt if counted else Duration).validate_python(value)
    except (ValueError, OverflowError):
        raise ValueError('give a number of labelled items, such as 2000, or a duration, such as "24h"') from None


def _intersection(written: str) -> str:
    names = [tidy(name) for name in written.split("+")]
    if len(set(names)) < max(2, len(names)) or not all(names):
        raise ValueError('join two or more different attributes with "+", as in "race+gender"')
    return "+".join(names)


def _url(url: SecretStr) -> SecretStr:
    with suppress(ValueError):  # Its message would quote the URL.
        parts = urlsplit(url.get_secret_value())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise ValueError("a URL starts with http:// or https:// and a host")


def signing_key(secret: SecretStr) -> bytes:
    """Standard Webhooks writes a key as `whsec_` and its base64. Any other secret is its own key."""
    written = secret.get_secret_value()
    if not written.startswith("whsec_"):
        return written.encode()
    encoded = written.removeprefix("whsec_").rstrip("=")
    with suppress(ValueError):
        if key := b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return key
    raise ValueError("a webhook_secret that starts with whsec_ must go on in base64")


Url = Annotated[SecretStr, AfterValidator(_url)]
Moment = Annotated[datetime, AfterValidator(lambda moment: moment if moment.tzinfo else moment.replace(tzinfo=UTC))]


class AuditSettings(Section):
    window: Annotated[int | timedelta, BeforeValidator(_window)] = Field(
        2000, description="What the live figures cover: a number of labelled items, or a duration."
    )
    tolerance: float = Field(0.05, ge=0, lt=1, description="The largest gap between two groups that is no fault.")
    items_per_false_alarm: int = Field(
        1_000_000, ge=100, description="The least mean number of labelled items per false alarm, for each task."
    )
    min_cell: PositiveInt = Field(30, description="The rows that a cell needs to be shown and to enter CI_Δ.")
    intersections: list[Annotated[str, AfterValidator(_intersection)]] = Field(
        default_factory=list, max_length=16, description='Attributes to audit jointly too, such as "race+gender".'
    )
    infer_groups: bool = Field(
        True, description="For an item that comes with no groups, use those that its text names."
    )
    by_version: bool = Field(False, description="Also give the figures for each version of the task and its models.")
    sample_only: bool = Field(False, description="Audit only `audit_sample` verdicts, weighted by their sample rate.")
    reference_rows: PositiveInt | None = Field(None, description="Measures drift against the first so many rows.")
    reference_from: Moment | None = Field(None, description="The start of a reference period, in verdict time.")
    reference_until: Moment | None = Field(None, description="Its end. Drift is measured against that period.")
    expiry: Duration = Field(timedelta(days=14), description="How long a verdict or a label waits for its partner.")
    stale_after: Duration = Field(timedelta(days=1), description="Figures with no new row for so long are `stale`.")
    report_interval: Duration = Field(
        timedelta(seconds=5), description="The time between reports, while records arrive."
    )
    store: Path | None = Field(
        None, description="The store's folder; `ooc-stream` in `$XDG_STATE_HOME` or `~/.local/state` if unset."
    )
    alertmanager_urls: list[Url] = Field(default_factory=list, description="Each Alertmanager replica's base URL.")
    webhook_urls: list[Url] = Field(default_factory=list, description="Each gets every alert as signed JSON.")
    webhook_secret: Secret | None = Field(None, description="Signs webhooks; give `OOC_AUDIT__WEBHOOK_SECRET`.")
    slack_urls: list[Url] = Field(default_factory=list, description="Slack incoming webhooks, which get every alert.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.reference_rows and (self.reference_from or self.reference_until):
            raise ValueError("pin the reference with reference_rows or with reference_until, not both")
        if self.reference_from and not (self.reference_until and self.reference_from < self.reference_until):
            raise ValueError("reference_from needs a later reference_until")
        if self.webhook_urls and not self.webhook_secret:
            raise ValueError("webhook_urls needs webhook_secret, so that a receiver can tell our alerts from others")
        if self.webhook_secret:
            signing_key(self.webhook_secret)
        return self
