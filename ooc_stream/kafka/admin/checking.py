"""All that `check` asks of the cluster."""

from ooc_stream.errors import SetupError
from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.admin import permissions
from ooc_stream.kafka.admin.inspection import require_safe_topics
from ooc_stream.runtime.bus import INPUTS
from ooc_stream.settings.kafka import KafkaSettings


async def check_cluster(kafka: KafkaSettings) -> tuple[list[str], list[str]]:
    """The faults and the notes. Raises if the cluster or its topics are not there."""
    faults, notes = [], []
    async with clients.admin(kafka) as admin:
        counts = await topics.require(admin, kafka)
        for trial in (
            require_safe_topics(admin, kafka),
            permissions.require_deleting(admin, kafka),
            permissions.require_transactions(admin, kafka, counts["vote"]),
            *(permissions.require_group(admin, kafka, stage) for stage in INPUTS),
        ):
            try:
                notes += found.notes if (found := await trial) else []
            except SetupError as error:
                faults.append(str(error))
    return faults, notes
