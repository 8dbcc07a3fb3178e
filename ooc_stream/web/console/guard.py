"""Refuses requests from other sites and for other hosts, and tells browsers to run nothing but our own script."""

from urllib.parse import urlsplit

from aiohttp import web

from ooc_stream.errors import SetupError
from ooc_stream.runtime.addresses import FORWARDED, host_in, is_loopback
from ooc_stream.settings.console import ConsoleSettings

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def require_sign_in(settings: ConsoleSettings) -> None:
    public = [name for name in (settings.host, _url_host(settings)) if name is not None and not is_loopback(name)]
    if public and not (settings.tokens or settings.proxy_header):
        raise SetupError(
            f"at {public[0] or 'every address'} others could read and decide comments, so the console needs sign-in; "
            "give each moderator a token in OOC_CONSOLE__TOKENS__NAME, or set proxy_header under [console]"
        )


def refusal(request: web.Request, settings: ConsoleSettings) -> str | None:
    """Why the request must not be served."""
    headers = request.headers
    if not _is_our_host(request, settings):
        return "This is not the console's address. If it should be, set url under [console]."
    if not (settings.tokens or settings.proxy_header) and any(name in headers for name in FORWARDED):
        return "Behind a proxy the console needs sign-in. Set tokens or proxy_header under [console]."
    origins = {f"http://{request.host}".lower(), f"https://{request.host}".lower(), settings.url, None}
    # A link in Slack or Alertmanager may open a page. Nothing else may come from elsewhere.
    link = request.method in ("GET", "HEAD") and headers.get("Sec-Fetch-Dest") == "document"
    foreign = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not link
    if foreign or headers.get("Origin") not in origins:
        return "This request came from another site, so nothing was done."
    return None


def _is_our_host(request: web.Request, settings: ConsoleSettings) -> bool:
    """Any site can point a name of its own at this machine, and would then be the console's origin."""
    host = host_in(request.host)
    listening = (request.get_extra_info("sockname") or [""])[0]
    return is_loopback(host) or (bool(host) and host in (listening, settings.host.lower(), _url_host(settings)))


def _url_host(settings: ConsoleSettings) -> str | None:
    return urlsplit(settings.url).hostname if settings.url else None
