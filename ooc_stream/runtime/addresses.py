"""Tells this machine's own addresses from those that others can reach."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from aiohttp import web

FORWARDED = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
"""A request with one of these headers came through a proxy, so from anywhere."""


def address(written: str) -> IPv4Address | IPv6Address | None:
    try:
        found = ip_address(written)
    except ValueError:
        return None
    return getattr(found, "ipv4_mapped", None) or found


def is_loopback(host: str) -> bool:
    found = address(host)
    return found.is_loopback if found else host.lower() == "localhost"


def host_in(header: str) -> str:
    """The name in a `Host` header, without its port. Empty if there is none."""
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def is_direct(request: web.BaseRequest) -> bool:
    """Not through a proxy, and not under a name that some web site has pointed at this machine."""
    return _is_own(request.host) and not any(name in request.headers for name in FORWARDED)


@lru_cache(16)
def _is_own(host: str) -> bool:
    return is_loopback(host_in(host))
