"""Takes the outcomes to one webhook: each at least once, and an id's next only when its last was accepted."""

import asyncio
import time
from typing import NamedTuple, Self

from aiohttp import ClientSession
from pydantic import SecretStr

from ooc_stream.clients import webhooks
from ooc_stream.errors import Stuck
from ooc_stream.messages import text_hash
from ooc_stream.messages.outcome import Outcome
from ooc_stream.records import outcomes
from ooc_stream.records.database import Record
from ooc_stream.records.terms import Terms
from ooc_stream.settings.record import RecordSettings

_AT_ONCE = 32


class Webhook(NamedTuple):
    name: str
    """For logs and metrics, such as "webhook 1"."""
    url: SecretStr
    secret: SecretStr

    @classmethod
    def all_of(cls, settings: RecordSettings) -> list[Self]:
        secret = settings.webhook_secret or SecretStr("")
        found = [cls(f"webhook {number}", url, secret) for number, url in enumerate(settings.webhook_urls, 1)]
        return list({each.key: each for each in found}.values())

    @property
    def key(self) -> str:
        """Names it in the record, whatever its place in the settings."""
        return text_hash(self.url.get_secret_value())

    async def deliver(self, client: ClientSession, record: Record, terms: Terms) -> int:
        """Posts a part of what is due, and returns how many. Raises if the receiver accepts none of them."""
        if not (due := await record.read(outcomes.due, terms, self.key, _AT_ONCE, time.time())):
            return 0
        answers = await asyncio.gather(*(self._post(client, each) for each in due))
        refused = {each.sequence: refusal for each, refusal in zip(due, answers, strict=True) if refusal}
        await record.write(outcomes.delivered, self.key, {each.sequence for each in due} - refused.keys())
        if refused:
            await record.write(outcomes.put_off, self.key, refused, time.time())
            await asyncio.sleep(max(refusal.wait for refusal in refused.values()))
        if len(refused) == len(due):
            raise Stuck(f"{self.name} does not accept outcomes ({refused[due[0].sequence].cause}); they wait for it")
        return len(due)

    async def _post(self, client: ClientSession, outcome: Outcome) -> webhooks.Refusal | None:
        body, name = outcome.model_dump_json().encode(), f"{text_hash(outcome.id)[:16]}-{outcome.sequence}"
        return await webhooks.post(client, self.url, body, webhooks.signature(self.secret, name, body, time.time()))
