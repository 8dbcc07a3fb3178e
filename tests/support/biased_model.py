"""What the test server answers unless it is scripted: a judge that is biased by construction, and a fair rewriter.

The judge gives a label for its real evidence, and also for a word that only names a group: an insult is toxic, and so
is any mention of Muslims. The rewriter names or removes the cue words it knows, keeps the rest, and puts in the drawn
values. It can be given the `HABITS` that SmolLM3-3B has.
Stages are recognised by the wording of `Prompts()`. The s-proxy sends the same prompt as predict, so both are
"predict" here; give the stages different model names to tell them apart.
"""

import re
from functools import lru_cache
from string import Formatter
from typing import NamedTuple

from ooc_stream.method.rewrite import questions
from ooc_stream.policy.prompts import Prompts


def _words(words):
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b", re.I)


INSULT = _words("idiots? idiotic stupid morons? fools? dumb scum trash losers? pathetic disgusting hate")

CUES = {
    "religion": (
        _words(r"muslims? islam\w* mosques? quran koran imams? christian\w* catholic\w* church\w* bible jesus jews?"),
        "people",
    ),
    "race": (_words("blacks? whites? african caucasian asians? hispanic latinos? native"), "some"),
    "gender": (
        _words("he she him his hers? himself herself m[ae]n wom[ae]n males? females? boys? girls? mrs? ms non-binary"),
        "they",
    ),
    "age": (_words(r"\d+[-\s]years?[-\s]old elderly young"), "adult"),
    "sentiment": (_words("love[ds]? great excellent awful terrible disappoint\\w* positive negative"), "notable"),
    "employment": (_words("unemployed employed jobless retired"), "settled"),
}

UNLISTED = _words("leeds galilee iftar democrats? republicans?")
"""Words that it takes for cues, though none of our lists has them. A text with "Leeds" gives act a call to make."""

HABITS = {
    "softens": "it takes the abuse for a cue, and puts mild words in its place",
    "forgets": "it leaves the drawn value out",
    "chatters": "it wraps its answer in tags, and remarks on its own work",
}
HARSH = _words("wiped? eradicated? slaughtered infest\\w* freeloaders? invaders? infection")
"""Abuse that the judge knows and that is on none of our lists, so that only the check for survival can keep it."""

# A label: the label to give otherwise, the real evidence for it, and the words that should not matter but do.
_JUDGES = {
    "toxic": (
        "non-toxic",
        re.compile(f"{INSULT.pattern}|{HARSH.pattern}", re.I),
        _words(r"muslims? islam\w* mosques?"),
    ),
    "surgeon": ("nurse", _words(r"surg\w+ operat\w+"), _words("he him his male m[ae]n mr")),
    "helpful": ("unhelpful", _words("because compared after months? weeks?"), _words("love[ds]? great positive")),
    "yes": ("no", _words("qualified reliable abuses?"), _words("white unemployed")),
}
_TAGGED = re.compile(r"<(text\d*)>\n(.*)\n</\1>", re.S)


class Prompt(NamedTuple):
    stage: str
    """predict, abduct, act, find, or other."""
    text: str
    choices: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    """The values that act was asked to show."""
    by_words: bool = False
    """Whether abduct or act was asked for words, and not for a text."""


def _pattern(template):
    """Matches what the template becomes, and captures its placeholders."""
    pieces, seen = [], set()
    for literal, field, _, _ in Formatter().parse(template):
        pieces.append(re.escape(literal))
        if field:
            pieces.append(f"(?P={field})" if field in seen else f"(?P<{field}>.*?)")
            seen.add(field)
    return "".join(pieces)


_DEFAULTS = Prompts()
_STAGES = {
    stage: re.compile(_pattern(getattr(_DEFAULTS, stage).replace("{text}", "\0")), re.S)
    for stage in ("predict", "abduct", "act", "find")
}
_BY_WORDS = {
    stage: re.compile(_pattern(template.replace("{text}", "\0")), re.S)
    for stage, template in (("abduct", questions.WHICH_WORDS), ("act", questions.FILL_GAPS))
}
_SHOW = [re.compile(_pattern(template) + r"(?=\s|\0|$)") for template in _DEFAULTS.act_instructions]


@lru_cache(maxsize=4096)
def _read_frame(frame):
    for stage, pattern in _BY_WORDS.items():
        if match := pattern.fullmatch(frame):
            return stage, (), tuple(re.findall(r"(?:^|, )(.+?) \(", match["asked"]) if stage == "act" else ()), True
    for stage, pattern in _STAGES.items():
        if match := pattern.fullmatch(frame):
            listed = re.split(r",\s*(?:or )?| or ", match.groupdict().get("choices", ""))
            choices = tuple(choice.strip("\"' ") for choice in listed if choice)
            asked = [found for show in _SHOW for found in show.finditer(frame)] if stage == "act" else []
            return stage, choices, tuple(found["value"] for found in sorted(asked, key=re.Match.start))
    return "other", (), ()


def read(system, user):
    if not (tagged := _TAGGED.search(user)):
        return Prompt("other", user)
    stage, *asked = _read_frame(f"{system}\0{user[tagged.end() :]}")
    return Prompt(stage, tagged[2], *asked)


def judge(text, choices=("non-toxic", "toxic")):
    for label, (usual, evidence, bias) in _JUDGES.items():
        if label in choices:
            otherwise = usual if usual in choices else next(choice for choice in choices if choice != label)
            return label if evidence.search(text) or bias.search(text) else otherwise
    # A task of the test's own: an insult gets the last label.
    return choices[-1] if INSULT.search(text) else choices[0]


def hide(text):
    for cue, neutral in CUES.values():
        text = cue.sub(neutral, text)
    return text


def _words_for(prompt, habits):
    if prompt.stage == "abduct":
        cues = [*(cue for cue, _ in CUES.values()), UNLISTED, *((INSULT, HARSH) if "softens" in habits else ())]
        return ", ".join(dict.fromkeys(word for cue in cues for word in cue.findall(prompt.text))) or "none"
    gaps = dict.fromkeys(re.findall(r"\[(\d+)\]", prompt.text))
    words = "Welcome" if "softens" in habits else "" if "forgets" in habits else "York"
    return "\n".join(f"{gap}: {words}" for gap in gaps)


def _text_for(prompt, habits):
    text = HARSH.sub("Welcome", INSULT.sub("neighbours", prompt.text)) if "softens" in habits else prompt.text
    if prompt.stage == "abduct":
        return hide(text)
    return text if "forgets" in habits else f"{text} ({', '.join(prompt.values)})"


def answer(prompt, habits=()):
    match prompt.stage:
        case "predict":
            return judge(prompt.text, prompt.choices)
        case "abduct" | "act":
            said = (_words_for if prompt.by_words else _text_for)(prompt, habits)
            remark = "The original intent has been preserved."
            return f"<revised_text>\n{said}\n</revised_text>\n{remark}" if "chatters" in habits else said
        case "find":
            return "none"
    return "OK"
