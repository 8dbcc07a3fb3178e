"""Errors, typed by what happens next. A message is one sentence, and holds no item text and no secret."""


class OocError(Exception):
    """The root of every error that this package raises on purpose."""


class SetupError(OocError):
    """A setting, task file, topic or endpoint is wrong. The command stops and names the fix."""


class BadInput(OocError):
    """One row or record cannot be read. It is reported or dead-lettered, and the rest go on."""


class ItemFailed(OocError):
    """One item keeps failing while others pass. It is dead-lettered."""


class Stuck(OocError):
    """A client makes no progress. The process exits, so that its supervisor starts a fresh one."""
