"""`topics create`."""

import sys
from argparse import Namespace

from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.admin.inspection import require_safe_topics
from ooc_stream.settings import Settings


async def run(args: Namespace, settings: Settings) -> int:
    async with clients.admin(settings.kafka) as admin:
        created = await topics.create(admin, settings.kafka)
        print("\n".join(f"created {name}" for name in sorted(created.names)) or "every topic exists already")
        await topics.require(admin, settings.kafka)
        for note in created.notes + (await require_safe_topics(admin, settings.kafka)).notes:
            print(f"note: {note}", file=sys.stderr)
    return 0
