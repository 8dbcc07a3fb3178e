"""The `[record]` table."""

from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from ooc_stream.settings.audit import Url, signing_key
from ooc_stream.settings.secret import Secret
from ooc_stream.settings.section import Duration, Section


class RecordSettings(Section):
    url: SecretStr | None = Field(
        None, description="PostgreSQL, as `postgresql://user:password@host/database`; an SQLite file if unset."
    )
    folder: Path | None = Field(None, description="Where the SQLite file lies; beside the auditor's store if unset.")
    retention: Duration | None = Field(
        None, description="How long verdicts and decisions stay; for good if unset. Totals and alerts always stay."
    )
    review_time: Duration = Field(
        timedelta(days=7), description="How long a review or a report waits for a person; at most `trace_retention`."
    )
    undecided: Literal["allow", "remove"] | None = Field(
        None,
        description='What becomes of a review that nobody has decided by then: "allow" or "remove". If unset, it is '
        "removed only if a model flagged it. Possible self-harm is always allowed.",
    )
    appeal_time: Duration = Field(timedelta(days=14), description="How long an appeal waits for its answer.")
    appeal_window: Duration = Field(
        timedelta(days=184), description="How long a removal can be appealed. The record keeps its text so long."
    )
    webhook_urls: list[Url] = Field(default_factory=list, description="Each gets every outcome as signed JSON.")
    webhook_secret: Secret | None = Field(None, description="Signs outcomes; give `OOC_RECORD__WEBHOOK_SECRET`.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.url and not self.url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError("url must start with postgresql://; for SQLite leave it out, and set folder")
        if self.webhook_urls and not self.webhook_secret:
            raise ValueError("webhook_urls needs webhook_secret, so that your site can tell our outcomes from others")
        if self.webhook_secret:
            signing_key(self.webhook_secret)
        return self
