"""The wire formats: plain JSON, which any client can write without a key or a header."""

from ooc_stream.messages.envelope import Action, Backup, Branch, Envelope, Ruling, Usage
from ooc_stream.messages.fields import FORMAT, text_hash
from ooc_stream.messages.inputs import Forget, Item, Label, decode, read_record, validate
from ooc_stream.messages.outputs import DeadLetter, Trace, Verdict, Vote
from ooc_stream.messages.place import Origin, Place
from ooc_stream.messages.reasons import Stage

__all__ = [
    "FORMAT",
    "Action",
    "Backup",
    "Branch",
    "DeadLetter",
    "Envelope",
    "Forget",
    "Item",
    "Label",
    "Origin",
    "Place",
    "Ruling",
    "Stage",
    "Trace",
    "Usage",
    "Verdict",
    "Vote",
    "decode",
    "read_record",
    "text_hash",
    "validate",
]
