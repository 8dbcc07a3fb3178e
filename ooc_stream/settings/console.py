"""The `[console]` table."""

from datetime import timedelta
from ipaddress import ip_network
from typing import Annotated, Self
from urllib.parse import quote

from pydantic import AfterValidator, Field, IPvAnyNetwork, model_validator

from ooc_stream.settings.secret import Secret
from ooc_stream.settings.section import Duration, Section

MAX_MODERATOR_CHARS = 100

_MIN_TOKEN_CHARS = 16
_Address = Annotated[
    str,
    Field(pattern=r"^https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?/?$"),
    AfterValidator(lambda url: url.rstrip("/").lower()),
]
_Moderator = Annotated[str, Field(pattern=r"\S", max_length=MAX_MODERATOR_CHARS)]


class ConsoleSettings(Section):
    host: str = Field("127.0.0.1", description="Where it listens. Any address but loopback needs sign-in.")
    port: int = Field(8400, ge=0, le=65535, description="Its port; 0 takes a free one.")
    url: _Address | None = Field(
        None, description="Where people reach it, such as `https://moderation.example.org`. Alerts link there."
    )
    tokens: dict[_Moderator, Secret] = Field(
        default_factory=dict, description="Each moderator's name and token; best given as `OOC_CONSOLE__TOKENS__NAME`."
    )
    leads: list[_Moderator] = Field(
        default_factory=list, description="Who also sees reports and other people's decisions. Everyone, if empty."
    )
    proxy_header: str | None = Field(
        None, description="The header in which an authenticating proxy names the moderator, such as `X-Forwarded-User`."
    )
    proxy_addresses: list[IPvAnyNetwork] = Field(
        default_factory=list, description="The proxy's addresses or networks; loopback if empty."
    )
    hold: Duration = Field(timedelta(minutes=10), description="How long an item stays with the moderator who took it.")
    undo_time: Duration = Field(
        timedelta(seconds=5), description="How long a decision waits before it goes out, so that a slip never does."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        tokens = [token.get_secret_value() for token in self.tokens.values()]
        if any(len(token) < _MIN_TOKEN_CHARS for token in tokens):
            raise ValueError(f"a token needs {_MIN_TOKEN_CHARS} characters or more; `openssl rand -hex 16` makes one")
        if len(set(tokens)) < len(tokens):
            raise ValueError("two moderators have the same token, so their decisions could not be told apart")
        if tokens and self.proxy_header:
            raise ValueError("sign in with tokens or with proxy_header, not both")
        holders = {name.casefold() for name in self.tokens}
        if len(holders) < len(tokens):
            raise ValueError("two names in tokens differ only in case; keep one, so that changing a token ends its use")
        if tokens and (unknown := [name for name in self.leads if name.casefold() not in holders]):
            raise ValueError(f"{unknown[0]!r} is in leads but has no token; check the spelling")
        return self

    def is_lead(self, name: str) -> bool:
        """Case does not count, since a variable's name has none."""
        return not self.leads or name.casefold() in map(str.casefold, self.leads)

    @property
    def proxies(self) -> list[IPvAnyNetwork]:
        return self.proxy_addresses or [ip_network("127.0.0.0/8"), ip_network("::1")]

    def alert_link(self, alert_id: str) -> str | None:
        """Leads to the comments behind an alert."""
        return self.url and self.url + alert_path(alert_id)


def alert_path(alert_id: str) -> str:
    return f"/alerts/{quote(alert_id, safe='')}"
