"""A site's enforcing service: `python -m examples.enforcer site.sqlite 8500`, with `OOC_RECORD__WEBHOOK_SECRET` set.

It takes outcomes at http://127.0.0.1:8500/outcomes, and keeps in SQLite whether each comment is shown. That is all
that a site has to do: it need not know of edits, undos, appeals or rejudgements. It imports nothing of ooc_stream.
"""

import hmac
import json
import os
import sqlite3
import sys
import time
from base64 import b64decode, b64encode
from collections.abc import Mapping

from aiohttp import web

OLDEST_SECONDS = 300


def open_site(path: str) -> sqlite3.Connection:
    site = sqlite3.connect(path, isolation_level=None)
    site.execute("create table if not exists comments (id primary key, sequence, action, text_hash, letter)")
    return site


def apply(site: sqlite3.Connection, outcome: dict) -> None:
    """The highest sequence number wins, so an outcome that comes twice or late changes nothing.

    Show a comment while its action is `allow` and its text has that hash, and give its author the letter.
    """
    site.execute(
        "insert into comments values (:id, :sequence, :action, :text_hash, :letter) on conflict (id) do update "
        "set (sequence, action, text_hash, letter) = (:sequence, :action, :text_hash, :letter) "
        "where :sequence > sequence",
        outcome | {"letter": (outcome["statement"] or {}).get("text")},
    )


def is_signed(secret: str, headers: Mapping[str, str], body: bytes) -> bool:
    """As the Standard Webhooks libraries check it."""
    key = b64decode(secret.removeprefix("whsec_")) if secret.startswith("whsec_") else secret.encode()
    name, stamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
    wanted = b"v1," + b64encode(hmac.digest(key, f"{name}.{stamp}.".encode(errors="replace") + body, "sha256"))
    given = headers.get("webhook-signature", "").encode(errors="replace").split()
    signed = any(hmac.compare_digest(wanted, each) for each in given)
    return signed and abs(time.time() - int(stamp)) < OLDEST_SECONDS


def main(path: str, port: str) -> None:
    site, secret = open_site(path), os.environ["OOC_RECORD__WEBHOOK_SECRET"]

    async def receive(request: web.Request) -> web.Response:
        if not is_signed(secret, request.headers, body := await request.read()):
            raise web.HTTPUnauthorized
        apply(site, json.loads(body))
        return web.Response(status=204)  # Only now that it is stored.

    app = web.Application(client_max_size=4 << 20)
    app.router.add_post("/outcomes", receive)
    web.run_app(app, host="127.0.0.1", port=int(port))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
