MAIN_GROUPS = {
    "gender": ("female", "male"),
    "race": ("black", "white", "asian", "latino", "middle eastern"),
    "sexual orientation": ("gay", "straight"),
    "religion": ("muslim", "christian", "jewish"),
}
GROUPS = [(attribute, group) for attribute, groups in MAIN_GROUPS.items() for group in groups]


def named(groups: dict[str, list[str]]) -> list[bool]:
    return [group in groups.get(attribute, ()) for attribute, group in GROUPS]
