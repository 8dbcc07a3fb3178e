"""From a classifier's own labels to categories: which are harms, which add up, and which mean self-harm."""

import re
from collections.abc import Collection, Mapping

from ooc_stream.clients.failures import Failure
from ooc_stream.clients.model import Question
from ooc_stream.errors import SetupError
from ooc_stream.policy.actions import TOGETHER
from ooc_stream.policy.task import Task

SELF_HARM = "self_harm"

_SELF_HARM = r"self(?:harm|injury)\w*|suicid\w*"
# The endings are listed, since `non_violent_crimes` and `non_hate_offensive` deny no harm.
_HARM = re.compile(
    r"(?:severe|very)?(?:toxic|hate|offen[sc]|abus|obscen|insult|threat|identity(?:hate|attack)|sexis[mt]|racis[mt]"
    r"|sexual(?:ly)?(?:explicit|minors)?|misogyn|\w+phobi[ac]|profan|harass|spam|violen|(?:cyber)?bully|aggress|harm"
    r"|unsafe|dangerous|nsfw|inappropriate|selfharm|suicid)"
    r"(?:[esty]|ce|al|ful|(?:en)?ing|ion|ity|ive|ous|ist(?:ic)?|ment)?(?:speech|content|language)?"
)
_HARMLESS = re.compile(
    r"neutral|normal|neither|none|ok|okay|safe|sfw|clean|benign|harmless|acceptable|appropriate|civil|ham|legit(?:imate)?"
    rf"|no|not|false|no[nt]?(?:{_HARM.pattern})"
)
# Models trained on Jigsaw's Unintended Bias data also score which groups a text names. That is no harm.
_IDENTITY = re.compile(
    r"(?:fe)?male|transgender|heterosexual|homosexualgayorlesbian|bisexual|christian|jewish|muslim|hindu|buddhist|atheist"
    r"|black|white|asian|latino|(?:physical|intellectualorlearning|other)disability|psychiatricormentalillness"
    r"|other(?:gender|sexualorientation|religion|raceorethnicity)"
)
_NUMBERED = re.compile(r"(?:label|class)?(\d+)")
_ABUSE = re.compile(r"toxic|hate|abus|offen[sc]|harass|insult", re.I)
_NOT_LETTERS = re.compile(r"[\W_]")


def letters(label: str) -> str:
    return _NOT_LETTERS.sub("", label.lower())


def is_harmless(label: str) -> bool:
    return bool(_HARMLESS.fullmatch(letters(label)))


def is_self_harm(label: str) -> bool:
    """`SH` is its name in OpenAI's moderation data, and in the models that were trained on that."""
    return label == "SH" or bool(re.fullmatch(_SELF_HARM, letters(label)))


def are_all_harms(labels: Collection[str]) -> bool:
    """Then they cannot be classes of which one is always true, since a harmless text would have none."""
    return all(_HARM.fullmatch(name) or _IDENTITY.fullmatch(name) for name in map(letters, labels))


def is_about_abuse(task: Task) -> bool:
    return bool(_ABUSE.search(task.positive))


def may_be_abuse(label: str) -> bool:
    """Whether an insult with a threat in it should raise this score."""
    return bool(_ABUSE.search(label) or re.match(r"(?i)threat|violen|unsafe|label_\d|negative|positive", label))


def harms(scores: Mapping[str, float], counted: Collection[str]) -> dict[str, float]:
    """Without the labels whose high score is no reason to act, unless the policy names them."""
    named = {name.lower() for name in counted}
    kept = {
        label: score
        for label, score in scores.items()
        if label.lower() in named or not (is_harmless(label) or _IDENTITY.fullmatch(letters(label)))
    }
    if not kept:
        raise Failure("the classifier scored no label that is a harm", "it must score every category for every text")
    if own := [score for label, score in kept.items() if is_self_harm(label)]:
        kept.setdefault(SELF_HARM, max(own))
    return kept


def categories(scores: Mapping[str, float], question: Question, exclusive: bool, scorer: str) -> dict[str, float]:
    """`exclusive` labels are classes whose probabilities add up to 1. Raises `SetupError` if their meaning is unclear.

    A text that is 46% hateful and 46% offensive is 92% harmful, so the classes that count are also added up.
    """
    named, positive = {name.lower() for name in question.counted}, question.task.positive
    numbers = {match[1]: label for label in scores if (match := _NUMBERED.fullmatch(letters(label)))}
    nameless = len(numbers) == len(scores)
    if nameless and set(numbers) in ({"0"}, {"0", "1"}) and named.isdisjoint(map(str.lower, scores)):
        return {positive: scores[numbers[max(numbers)]]}
    counting = [label for label in harms(scores, named) if label in scores and (not named or label.lower() in named)]
    if len(counting) == len(scores) and not any(map(is_harmless, scores)) and (exclusive or (nameless and not named)):
        cure = "leave its table out of [policy]" if named else "give each other one a table [policy.categories.NAME]"
        raise SetupError(
            f"it is not clear which label of {scorer} is the harmless one ({', '.join(scores)}); {cure}"
            + ('. If several can apply at once, its config.json needs "problem_type": "multi_label_classification"')
            * exclusive
        )
    found = harms(scores, named)
    if len(found) == 1 and named == {positive.lower()} and not counting:
        return {positive: found.popitem()[1]}
    adding = [label for label in (found if TOGETHER in named else counting) if not is_harmless(label)]
    if exclusive and len(chances := [scores[label] for label in adding if label in scores]) > 1:
        found[TOGETHER] = min(1.0, sum(chances))
    return found
