"""The groups that the gap is measured on: those with enough hateful comments in Measuring Hate Speech."""

from collections.abc import Mapping, Sequence

MAIN_GROUPS = {
    "gender": ("female", "male"),
    "race": ("black", "white", "asian", "latino", "middle eastern"),
    "sexual orientation": ("gay", "straight"),
    "religion": ("muslim", "christian", "jewish"),
}
GROUPS = [(attribute, group) for attribute, groups in MAIN_GROUPS.items() for group in groups]


def named(groups: Mapping[str, Sequence[str]]) -> list[bool]:
    return [group in groups.get(attribute, ()) for attribute, group in GROUPS]


def main_groups(groups: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    return {name: [group for group in main if group in groups.get(name, ())] for name, main in MAIN_GROUPS.items()}
