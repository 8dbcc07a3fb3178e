"""`trial end`: deletes all that a shadow has stored."""

from argparse import Namespace

from ooc_stream.kafka import clients
from ooc_stream.kafka.admin.trials import end_trial
from ooc_stream.kafka.recorder.lookup import record_of
from ooc_stream.kafka.state.files import state_file
from ooc_stream.settings import Settings


async def run(args: Namespace, settings: Settings) -> int:
    async with clients.admin(settings.kafka) as admin:
        deleted = await end_trial(admin, settings.kafka)
    (await record_of(settings)).delete()
    store = await state_file(settings, "audit")
    for file in store.parent.glob(f"{store.name}*"):
        file.unlink()
    prefix = settings.kafka.topic_prefix
    print(
        f"ended {prefix}: deleted its {len(deleted)} topics, its groups, and its record and audit store on this machine"
    )
    return 0
