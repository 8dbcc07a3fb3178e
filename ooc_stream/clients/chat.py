"""A chat model behind an OpenAI-compatible endpoint. Its answer is what is left without its thoughts.

A comment can hold the very markers that thoughts have. A rewrite echoes those, and what lies between them is the
author's own words, so only markers beyond those in the prompt are taken for the model's.
"""

import math
import re
from contextlib import suppress
from typing import Any

from ooc_stream.clients.endpoint import Endpoint
from ooc_stream.clients.failures import NoLogprobs, TurnedAway
from ooc_stream.clients.model import Alternatives, Reply, Request, served_as
from ooc_stream.clients.quirks import ANSWER_WRAPPERS, ENDINGS, THOUGHTS
from ooc_stream.messages.reasons import Cause
from ooc_stream.settings.model import ModelSettings

_ANY_MARKER = re.compile("|".join(re.escape(mark) for pair in THOUGHTS + ANSWER_WRAPPERS for mark in pair), re.I)
_THOUGHTS = [[re.compile(re.escape(mark), re.I) for mark in pair] for pair in THOUGHTS]


class Chat:
    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        self._settings, self._endpoint = settings, endpoint
        self._cap_field = settings.token_cap_field or ("max_completion_tokens" if endpoint.hosted else "max_tokens")
        self._has_logprobs = True
        self._fixed: dict[str, Any] = {"model": settings.name}
        if endpoint.hosted:
            self._fixed["store"] = False
        if settings.reasoning_effort:
            self._fixed["reasoning_effort"] = settings.reasoning_effort

    async def send(self, request: Request) -> Reply:
        settings = self._settings
        cap = request.max_tokens + settings.reasoning_tokens
        if settings.context and len(request.prompt.encode()) / 3 + cap > settings.context:
            return Reply(void="too_long", calls=0)
        body = {**self._fixed, "messages": request.messages, self._cap_field: cap}
        if settings.send_temperature:
            body["temperature"] = request.temperature
        if request.weigh and self._has_logprobs:
            body |= {"logprobs": True, "top_logprobs": 5}
        body |= settings.extra_body
        if request.template:
            body["chat_template_kwargs"] = request.template | body.get("chat_template_kwargs", {})
        try:
            answer = await self._endpoint.post("/chat/completions", body)
        except TurnedAway as refusal:
            return Reply(void=refusal.void)
        except NoLogprobs:
            if not request.weigh:
                raise self._endpoint.not_an_answer() from None
            reply = await self.send(request._replace(weigh=False))
            # Only now is it sure that they were the trouble: an error may name them because it echoes the request.
            self._has_logprobs = False
            return reply
        try:
            return self._read(answer, request)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise self._endpoint.not_an_answer() from None

    def _read(self, answer: Any, request: Request) -> Reply:
        usage = answer.get("usage") or {}
        read, written = (max(0, int(usage.get(name) or 0)) for name in ("prompt_tokens", "completion_tokens"))
        return _reply(answer["choices"][0], request)._replace(
            prompt_tokens=read,
            completion_tokens=written,
            cost=(read * self._settings.input_price + written * self._settings.output_price) / 1e6,
            served=served_as(answer, self._settings.name),
        )


def _reply(choice: Any, request: Request) -> Reply:
    """One entry of `choices`. Raises `LookupError`, `TypeError` or the like if it has another shape."""
    message = choice.get("message") or {}
    parts = message.get("content") or ""
    parts = [{"text": part} if isinstance(part, str) else part for part in (parts if type(parts) is list else [parts])]
    said = (
        part["text"] or ""
        for part in parts
        if part.get("type", "text") in ("text", "output_text") and not part.get("thought")
    )
    # The prompt breaks control tokens with a zero-width space, which a model may leave out again.
    echoed = "" if request.choices else request.user.replace("\u200b", "")
    text = _without_thoughts("".join(said), echoed)
    refused = message.get("refusal") or any(part.get("type") == "refusal" for part in parts)
    void: Cause | None = "refused" if refused else _ending(choice) or (None if text else "empty")
    tokens: list[tuple[int, Alternatives]] = []
    # The answer stands without log-probabilities, so ones in another shape are no reason to refuse it.
    with suppress(LookupError, TypeError, AttributeError):
        tokens = _tokens(choice["logprobs"]["content"], text)
    first, *later = tokens or [(0, ())]
    return Reply(text, void, first[1], later_tokens=() if request.choices else tuple(later))


def _without_thoughts(text: str, echoed: str = "") -> str:
    if not _ANY_MARKER.search(text):
        return text.strip()
    for opener, closer in _THOUGHTS:
        closings = list(closer.finditer(text))
        # The chat template may have opened the thought, so that only its end is in the reply.
        if (own := len(closings) - len(closer.findall(echoed))) > 0:
            opening = opener.search(text)
            text = text[closings[own - 1].end() :].strip() or text[: opening.start() if opening else 0]
    text = text.strip()
    if any(opener.match(text) and not opener.search(echoed) for opener, _ in _THOUGHTS):
        return ""
    for start, end in ANSWER_WRAPPERS:
        if start not in echoed and end not in echoed:
            text = text.removeprefix(start).removesuffix(end).strip()
    return text


def _ending(choice: Any) -> Cause | None:
    """A server that never says how a reply ended is believed. One that says null does not know that it ended well."""
    usual, native = (
        str(choice.get(field, "stop")).partition(":")[0].lower() for field in ("finish_reason", "native_finish_reason")
    )
    return ENDINGS.get(native) or ENDINGS.get(usual, "unfinished") or ("unfinished" if choice.get("error") else None)


def _tokens(tokens: list[Any], answer: str) -> list[tuple[int, Alternatives]]:
    """Where each of the answer's own tokens starts, and its alternatives. None, unless they spell that answer."""
    spelt = "".join(str(token["token"]) for token in tokens).rstrip()
    if not (answer and (after_thoughts := _without_thoughts(spelt))):
        return []
    # The tokens may stop early, or go on to one that ends the turn.
    if not (answer.startswith(after_thoughts) or after_thoughts.startswith((f"{answer}<", f"{answer}\n<"))):
        return []
    found, start = [], -spelt.rindex(after_thoughts)
    for token in tokens:
        if (end := start + len(str(token["token"]))) > 0:
            likeliest = token.get("top_logprobs") or []
            found.append(
                (start, tuple((str(each["token"]), math.exp(min(0.0, each["logprob"]))) for each in likeliest))
            )
        start = end
    # Nothing is known of what follows the last.
    return [*found, (start, ())]
