"""The buttons with which a moderator decides."""

from typing import NamedTuple

from ooc_stream.messages import Action
from ooc_stream.policy.task import Task
from ooc_stream.standing.letters import Letters


class Answer(NamedTuple):
    value: str
    text: str
    key: str
    action: Action
    label: str | None
    rule: str | None = None


def answers(task: Task | None, letters: Letters, given: str | None = None) -> list[Answer]:
    """Allow, remove, and remove under each rule. A task that does not moderate gets a button for each label instead.

    `given` is the rule under which the comment stands removed. To keep it removed keeps that reason.
    """
    if task and not (task.negative and task.contested == "review"):
        return [
            Answer(str(key), label, str(key) * (key < 10), "remove" if label == task.positive else "allow", label)
            for key, label in enumerate(task.labels, 1)
        ]
    removal = Answer("remove", "Remove", "r", "remove", task.positive if task else None)
    return [
        Answer("allow", "Allow", "a", "allow", task.negative if task else None),
        removal._replace(value=f"remove:{given}", text="Keep removed") if given in letters.rules else removal,
        *(
            removal._replace(value=f"remove:{rule}", text=letters.name_of(rule) or rule, key=str(key), rule=rule)
            for key, rule in enumerate(letters.rules, 1)
        ),
    ]
