"""Who may ask: whoever has a key, or with no keys, programs on this machine that are not a browser."""

from collections.abc import Hashable, Sequence
from hashlib import sha256

from aiohttp import web

from ooc_stream.errors import SetupError
from ooc_stream.runtime.addresses import is_direct, is_loopback
from ooc_stream.settings.serve import ServeSettings
from ooc_stream.web.api.exchange import Refusal

_CURE = "put one or more of 16 characters or longer in OOC_SERVE__API_KEYS"


class Access:
    def __init__(self, settings: ServeSettings) -> None:
        # Digests, so that the time which a comparison takes says nothing of a key.
        self._keys = {_digest(key.get_secret_value()) for key in settings.api_keys}
        if not self._keys and (settings.url or not is_loopback(settings.host)):
            where = settings.url or settings.host or "every address"
            raise SetupError(f"at {where} others could reach the server, so it needs API keys; {_CURE}")

    def require(self, request: web.Request, inner: Sequence[str | None] = ()) -> Hashable:
        """Gives what tells this client from others. `inner` is what a part of a batch offers, in the order below."""
        headers = request.headers
        if self._keys:
            outer = headers.get("Authorization"), headers.get("X-Goog-Api-Key"), request.query.get("key")
            authorization, *keys = inner if any(inner) else outer
            scheme, _, token = (authorization or "").partition(" ")
            if not (offered := [key for key in (token if scheme.lower() == "bearer" else None, *keys) if key]):
                raise Refusal(401, "missing_api_key", "Give an API key, as `Authorization: Bearer KEY` or `?key=KEY`.")
            if not (known := self._keys.intersection(map(_digest, offered))):
                raise Refusal(401, "invalid_api_key", "API key not valid. Give one of the server's api_keys.")
            return min(known), request.remote
        # Any web page can post to this machine, and can read the answer too once it points its own name here.
        if "Origin" in headers or not is_direct(request):
            raise Refusal(403, "not_local", f"Requests from a browser, a proxy or another host need API keys; {_CURE}.")
        return request.remote


def _digest(key: str) -> bytes:
    return sha256(key.strip().encode(errors="replace")).digest()
