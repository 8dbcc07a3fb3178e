"""Made-up traces for a record, and a moderator who uses the console's forms as a browser would."""

import html
import re
import time
import urllib.request
from datetime import UTC, datetime
from http.cookiejar import CookieJar
from typing import NamedTuple
from urllib.parse import urlencode

from ooc_stream.messages import Place, Trace, Verdict, text_hash
from ooc_stream.policy.catalogue import load_tasks
from ooc_stream.records.decisions import Desk
from ooc_stream.records.recording import Arrival
from ooc_stream.settings import Settings

TASK = "toxic_comments"


def desk(**table):
    settings = Settings.checked(table, "the test")
    return Desk.of(settings, load_tasks(settings).values())


def trace(item, action="review", score=0.6, text=None, parent=None, at=None, **verdict):
    text = text or f"The words of {item}."
    usual = {
        "verdict_id": text_hash(f"{item} {text}")[:16],
        "task": TASK,
        "status": "decided",
        "prediction": "non-toxic" if action == "allow" else "toxic",
        "text_hash": text_hash(text),
        "task_version": "1",
        "decided_at": datetime.fromtimestamp(at or time.time(), UTC),
        "sample_rate": 0.01,
    }
    verdict = Verdict(id=item, action=action, score=score, **usual | verdict)
    return Trace(verdict=verdict, text=text, parent=parent, place=Place(None, 0, 0, 0), branches=[])


def arrivals(*traces):
    """Each as it comes by its two topics."""
    return [Arrival(each, one.verdict.decided_at.timestamp()) for one in traces for each in (one.verdict, one)]


class Page(NamedTuple):
    status: int
    url: str
    source: str
    headers: dict

    @property
    def text(self):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", self.source)).split())

    def form(self, path):
        """The address and the fields of the first form that posts there, or None."""
        if found := re.search(rf'<form[^>]* action="({path}[^"]*)">(.*?)</form>', self.source, re.S):
            return html.unescape(found[1]), dict(re.findall(r'name="(\w+)" value="([^"]*)"', found[2]))
        return None


class Visitor:
    def __init__(self, url, **headers):
        self.url, self.headers = url, headers
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(CookieJar())
        self._opener = urllib.request.build_opener(*handlers)

    def get(self, path, **headers):
        return self._send(path, None, headers)

    def post(self, path, form=(), **headers):
        return self._send(path, urlencode(form).encode(), headers)

    def decide(self, page, answer):
        action, fields = page.form("/decide")
        return self.post(action, fields | {"answer": answer})

    def _send(self, path, body, headers):
        headers = {name.replace("_", "-"): value for name, value in (self.headers | headers).items()}
        try:
            reply = self._opener.open(urllib.request.Request(self.url + path, body, headers), timeout=60)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return Page(reply.status, reply.url, reply.read().decode(), reply.headers)
