"""Where a machine keeps a deployment's SQLite files."""

import os
from pathlib import Path
from typing import Literal

from ooc_stream.kafka import clients
from ooc_stream.messages import text_hash
from ooc_stream.settings import Settings

Kind = Literal["record", "audit"]


async def state_file(settings: Settings, kind: Kind) -> Path:
    """Each cluster and prefix has its own."""
    kafka = settings.kafka
    async with clients.admin(kafka) as admin:
        cluster = (await admin.describe_cluster())["cluster_id"] or kafka.bootstrap_servers
    name = f"{kind}-{kafka.topic_prefix}-{text_hash(f'{cluster} {kafka.topic_prefix}')[:12]}.sqlite"
    return state_folder(settings, settings.record.folder if kind == "record" else None) / name


def last_record_file(settings: Settings) -> Path | None:
    """Of the records with this prefix, the one that was written last. It needs no answer from Kafka."""
    pattern = f"record-{settings.kafka.topic_prefix}-{'?' * 12}.sqlite"
    files = state_folder(settings, settings.record.folder).glob(pattern)
    return max(files, key=lambda file: file.stat().st_mtime, default=None)


def state_folder(settings: Settings, own: Path | None) -> Path:
    folder = own or settings.audit.store or Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "ooc-stream")
    return Path(os.path.expanduser(folder))  # noqa: PTH111 (pathlib's raises for a user with no home)
