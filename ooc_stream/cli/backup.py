"""`backup FOLDER`: copies the SQLite files that this machine keeps for a deployment, and prints the copies' names."""

from argparse import Namespace
from contextlib import closing

from ooc_stream.cli.source import say
from ooc_stream.errors import SetupError
from ooc_stream.kafka.recorder.lookup import record_of
from ooc_stream.kafka.state.copies import back_up
from ooc_stream.kafka.state.files import state_file
from ooc_stream.settings import Settings


async def run(args: Namespace, settings: Settings) -> int:
    files = {"auditor's store": await state_file(settings, "audit")}
    if settings.record.url:
        with closing(await record_of(settings)) as record:
            say(f"the record is not copied, since it is {record.place}; back that up with pg_dump")
    else:
        files["record"] = await state_file(settings, "record")
    found = [file for file in files.values() if file.exists()]
    for name, file in files.items():
        if file in found:
            print(back_up(file, args.folder), flush=True)
        else:
            say(f"this machine has no {name} at {file}")
    if not found:
        raise SetupError("nothing was copied; run this where the recorder or the auditor runs, with its configuration")
    return 0
