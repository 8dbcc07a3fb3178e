"""The one way to infer groups for an item that came with none: from the words of its text."""

from threading import Lock

from cachetools import LRUCache, cached

from ooc_stream.mentions import Reading
from ooc_stream.mentions.lexicons import ATTRIBUTES, english_cues
from ooc_stream.messages import Label
from ooc_stream.method.swap.editor import Editor
from ooc_stream.policy.task import Context, Task

_MAX_TASKS = 64


def read_text(text: str, task: Task | None) -> Reading:
    """By the task's own cues, and by the built-in lists for the attributes that it has no cues for."""
    return _editor(task).read(text)


def with_inferred_groups(label: Label | None, item: str, text: str, task: Task | None) -> Label | None:
    """Given groups win, and `{}` is an answer."""
    if (label and label.groups is not None) or not (groups := read_text(text, task).groups):
        return label
    return (label or Label(id=item, groups=groups)).model_copy(update={"groups": groups, "inferred": True})


@cached(LRUCache(_MAX_TASKS), key=lambda task: task and task.version, lock=Lock())
def _editor(task: Task | None) -> Editor:
    own = {name: context for name, context in (task.contexts if task else {}).items() if context.cues}
    covered = {*own, *(context.cues.attribute for context in own.values() if context.cues)}
    lists = {name: english_cues(name) for name in ATTRIBUTES if name not in covered}
    built_in = {name: Context(description=name, values=cues.groups, cues=cues) for name, cues in lists.items()}
    return Editor(own | built_in)
