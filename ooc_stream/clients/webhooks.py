"""Posts JSON to someone's URL, signed as Standard Webhooks describes. The URL is a secret, so no error quotes it."""

import hmac
from base64 import b64encode
from typing import NamedTuple

import aiohttp
from pydantic import SecretStr

from ooc_stream.settings.audit import signing_key

_REQUEST_SECONDS = 15
_LONGEST_RETRY_AFTER = 300


class Refusal(NamedTuple):
    cause: str
    wait: float
    """The seconds that the receiver asks us to wait."""


def signature(secret: SecretStr, name: str, body: bytes, now: float) -> dict[str, str]:
    """As headers. A message that is sent again has the same `name`."""
    stamp = str(int(now))
    digest = hmac.digest(signing_key(secret), f"{name}.{stamp}.".encode() + body, "sha256")
    return {"webhook-id": name, "webhook-timestamp": stamp, "webhook-signature": f"v1,{b64encode(digest).decode()}"}


def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_REQUEST_SECONDS), trust_env=True)


async def post(client: aiohttp.ClientSession, url: SecretStr, body: bytes, headers: dict[str, str]) -> Refusal | None:
    headers = headers | {"Content-Type": "application/json"}
    try:
        async with client.post(url.get_secret_value(), data=body, headers=headers, allow_redirects=False) as reply:
            if 200 <= reply.status < 300:
                return None
            asked = reply.headers.get("Retry-After", "")
            return Refusal(
                f"status {reply.status}", min(float(asked), _LONGEST_RETRY_AFTER) if asked.isdecimal() else 0
            )
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return Refusal(type(error).__name__, 0)
