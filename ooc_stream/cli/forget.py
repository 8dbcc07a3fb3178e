"""`forget ID...`: removes items' text and groups, here and in every shadow, and waits for vote to confirm its part."""

import sys
from argparse import Namespace

from ooc_stream.errors import SetupError
from ooc_stream.kafka.recorder.lookup import forget_in_record, ids_with_tokens
from ooc_stream.kafka.state.forgetting import forget, shadows_of
from ooc_stream.messages import Forget, validate
from ooc_stream.settings import Settings


async def run(args: Namespace, settings: Settings) -> int:
    if settings.kafka.shadow_of:
        raise SetupError("a shadow forgets what the deployment that it follows does; use that one's configuration")
    ids = {validate(Forget, {"id": item_id, "forget": True}).id for item_id in args.ids}
    ids |= await ids_with_tokens(settings, ids)
    unconfirmed = await forget(settings, ids, args.wait)
    for kafka in (settings.kafka, *await shadows_of(settings.kafka)):
        await forget_in_record(settings, kafka, ids)
    print(
        "removed from the traces and dead letters; the auditor and the record follow as they read the request",
        file=sys.stderr,
    )
    if unconfirmed:
        print(
            f"vote has not confirmed {len(unconfirmed):,} yet; the request stands, and covers any text still under way",
            file=sys.stderr,
        )
    return int(bool(unconfirmed))
