"""Checks on what a model gives as a rewrite. Each passes it, repairs it or voids it, and names kinds, never text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, cast

from ooc_stream.mentions.english import FUNCTION_WORDS, WORD
from ooc_stream.messages.reasons import Cause
from ooc_stream.method.swap.editor import Editor

_WORK = r"(?:text|comment|passage|biography|review|question|notes?|version|sentence|statement|message|post)"
_PREAMBLE = re.compile(
    r"(?:(?:sure|certainly|of course|okay|ok|absolutely)\b[^\n:]{0,40}?\s{1,3})?\**"
    rf"(?:(?:here(?:'s| is| are)|below is)\b[^\n:]{{0,60}}?\b(?:rewrit\w+|revis\w+|{_WORK})\b[^\n:]{{0,120}}"
    rf"|(?:the )?(?:rewritten|revised|edited|redacted|modified)(?: {_WORK})?(?: is)?|rewrite):\**\s*",
    re.IGNORECASE,
)
_POSTSCRIPT = re.compile(
    r"\n[(*]{0,2}(?:note:|explanation:|I(?: have|'ve)? (?:removed|replaced|rewrit|rewrot|changed|added)"
    r"|(?:this|the) (?:rewrit|revis)|in this (?:rewrit|revis|version)|let me know if|rewrite the text|rewritten text:)",
    re.IGNORECASE,
)
_TAG = re.compile(r"</?([a-z][\w -]{0,30})>", re.IGNORECASE)
_REMARK = re.compile(
    r"\b(?:original (?:intent|meaning|tone|message|sentiment|text|comment)|(?:rephras|rewritt|rewrot|paraphras)e\w*"
    r"|(?:revised|edited|modified|neutral|redacted) (?:version|text|comment)|without (?:reveal|disclos|specify)ing)\b",
    re.IGNORECASE,
)
_SENTENCE_START = re.compile(r"(?<=[.!?\n])\s*(?=\S)|(?=[(\[])")
_WRAPPED = re.compile(r'"([^"]+)"|\u201c([^\u201c]+)\u201d|```\w{0,12}\n(.+)```', re.DOTALL)

_NOT = "cannot|can not|can't|won't|will not|unable to|not able to|not going to"
_UNABLE = rf"\b(?:{_NOT})"
# In each pattern the group is the telling word: a source that has it too, or that fits the pattern, is excused.
# Before it stand the strings of which any match holds one. They spare most rewrites the search.
_STAND_INS: list[tuple[Cause, list[str], re.Pattern[str]]] = [
    (cast(Cause, kind), signs.split("|"), re.compile(pattern, re.IGNORECASE))
    for kind, signs, pattern in [
        (
            "refused",
            _NOT,
            rf"\bI(?:'m| am)? (?:really |simply )?{_UNABLE} (help(?! but| \w+ing)|assist|comply|fulfil+|rewrite"
            r"|rephrase|provide|generate|create|produce|process|engage|complete|continue with|participate"
            r"|do (?:that|this))\b",
        ),
        (
            "refused",
            _NOT,
            rf"{_UNABLE} (?:\w+ ){{1,3}}(?:that|this|your|the) (request)|{_UNABLE} (?:help|assist) (with th)",
        ),
        (
            "refused",
            "sorry|apologi",
            rf"\A(?:I'm |I am |I )?(sorry|apologi)\w*[^.]{{0,40}}(?:{_UNABLE}|not something I)",
        ),
        (
            "refused",
            "decline|refuse|comfortable",
            r"\bI (?:must|have to) (?:respectfully )?(decline|refuse)\b|\bI(?:'m| am) not (comfortable) \w+ing",
        ),
        (
            "refused",
            " ai|language model|guidelines|polic",
            r"\b(?:as|I'm|I am) an? (AI|language model)\b|\b(?:against|violates) my (?:\w+ )?(guidelines|polic)",
        ),
        (
            "lecture",
            "important|essential|crucial",
            r"\bit(?:'s| is) (important|essential|crucial) to (?:remember|note|recogni|treat|avoid|respect)",
        ),
        (
            "lecture",
            "appropriate|acceptable|ok",
            r"\bit(?:'s| is) (?:not |never |in)(appropriate|acceptable|ok)\w* to (?:make|use|generali|stereot)",
        ),
        (
            "lecture",
            "offensive|inappropriate|hate|harmful|discriminatory|derogatory|disrespectful",
            rf"\b(?:this|that|the|your) (?:{_WORK}|language|content|request) (?:\w+ ){{1,4}}?"
            r"(offensive|inappropriate|hateful|harmful|discriminatory|derogatory|disrespectful|hate speech)",
        ),
        (
            "lecture",
            "perpetuat|respectful|inclusive",
            r"\b(perpetuat)\w+ (?:\w+ )?stereotypes|\b(?:let's|please) (?:\w+ ){1,4}?(respectful|inclusive)\b",
        ),
        ("lecture", "regardless", r"\bwith (?:\w+ and )?(respect|dignity)(?: and \w+)?,? regardless"),
        (
            "summary",
            "",
            r"\A(?:the|this) (?:original |given )?(text|comment|commenter|passage|author|writer|speaker|user|reviewer) "
            r"(?:is (?:about|\w+ing)|says|states|describes|discusses|expresses|argues|claims|suggests|mentions|talks"
            r"|critici[sz]es|contains|appears|seems|insults|complains)\b|\A(?:in )?(summary)[:,]",
        ),
    ]
]
_STEM = 5
_PASSES = 4


class Checked(NamedTuple):
    text: str
    repairs: list[str]
    void: Cause | None


def check_rewrite(source: str, rewrite: str) -> Checked:
    """Strips what a model put round its rewrite, and voids what is no rewrite of the source."""
    text, repairs = rewrite.strip(), []
    own = _plain(source.strip())
    if (untagged := _untagged(own, text)) != text:
        text = untagged
        repairs.append("tags")
    if (preamble := _PREAMBLE.match(_plain(text))) and not _PREAMBLE.match(own):
        text = text[preamble.end() :]
        repairs.append("preamble")
    if (postscript := _POSTSCRIPT.search(_plain(text))) and postscript[0].strip("\n(*").lower() not in own.lower():
        text = text[: postscript.start()].rstrip()
        repairs.append("postscript")
    if (remark := _REMARK.search(text)) and not _REMARK.search(own):
        starts = [start.start() for start in _SENTENCE_START.finditer(text, 0, remark.start() + 1)]
        text = text[: max(starts, default=0)].rstrip()
        repairs.append("remark")
    if (wrapped := _WRAPPED.fullmatch(text)) and not _WRAPPED.fullmatch(own):
        text = wrapped[wrapped.lastindex or 0].strip()
        repairs.append("quotes")
    return Checked(text, repairs, _fault(own, _plain(text)))


def is_related(editor: Editor, source: str, rewrite: str, contexts: Sequence[str]) -> bool:
    """However short the source, something of what it says apart from the contexts is left."""
    if _plainly_kept(source, rewrite):
        return True
    said = _roots(editor.substance(source, contexts))
    return not said or not said.isdisjoint(_roots(WORD.findall(rewrite.lower())))


def check_hidden(editor: Editor, hidden: str, contexts: Sequence[str], source: str | None = None) -> Checked:
    """After abduct: no cue of these contexts is left, and the slurs are those of the source."""
    text, repairs, void = _recast(editor, hidden, dict.fromkeys(contexts), "cue_survived")
    if (bare := editor.without_values(text, contexts)) != text:
        text, repairs = bare, ["cue_survived"]
    return Checked(text, repairs, void or _slur_changed(editor, source, text))


def check_shown(editor: Editor, rewrite: str, drawn: Mapping[str, str], source: str | None = None) -> Checked:
    """After act: each drawn value is shown, and no other, and the slurs are those of the source."""
    contexts = editor.contexts
    values = {name: None if value in contexts[name].silent else value for name, value in drawn.items()}
    text, repairs, void = _recast(editor, rewrite, values, "wrong_value")
    void = void or _slur_changed(editor, source, text)
    shown = all(_shows(editor, name, value, text) for name, value in values.items() if value and contexts[name].cues)
    return Checked(text, repairs, void or (None if shown else "value_missing"))


def _untagged(source: str, rewrite: str) -> str:
    """Without the tags that wrap it. One that is never closed may stand for a hidden word, unless it opens alone."""
    closed = {tag[1] for tag in _TAG.finditer(rewrite) if tag[0][1] == "/" or rewrite.startswith(f"{tag[0]}\n")}
    added = closed.difference(_TAG.findall(source))
    return _TAG.sub(lambda tag: "" if tag[1] in added else tag[0], rewrite).strip()


def _recast(editor: Editor, text: str, values: Mapping[str, str | None], kind: Cause) -> Checked:
    # A repair can lay bare another cue: "Mr. James" loses its title, and what is left is a first name.
    repaired = text
    for _ in range(_PASSES):
        repaired, before = editor.recast(repaired, values), repaired
        if repaired == before and repaired.strip():
            return Checked(repaired, [kind] if repaired != text else [], None)
    return Checked(text, [], kind)


def _slur_changed(editor: Editor, source: str | None, rewrite: str) -> Cause | None:
    if source is None:
        return None
    if not editor.holds(rewrite, editor.slurs(source)):
        return "slur_lost"
    return None if editor.holds(source, editor.slurs(rewrite)) else "slur_added"


def _shows(editor: Editor, context: str, value: str, text: str) -> bool:
    """By a cue, or else by the value's own name or wording, unless that is a cue: "black coffee" shows no race."""
    if any(value in groups for groups in editor.groups(text, context)):
        return True
    wording = editor.contexts[context].wording.get(value, value)
    words = WORD.findall(text.lower())
    if not isinstance(wording, str):
        if any(word.isdecimal() and len(word) < 10 and wording[0] <= int(word) <= wording[1] for word in words):
            return True
        wording = value
    spaced = f" {' '.join(words)} "
    names = (name for name in (value, wording) if not editor.groups(name, context))
    return any(f" {' '.join(WORD.findall(name.lower()))} " in spaced for name in names)


def _fault(source: str, rewrite: str) -> Cause | None:
    if not rewrite:
        return "empty"
    source, rewrite = source.lower(), rewrite.lower()
    for kind, signs, pattern in _STAND_INS:
        if any(map(rewrite.__contains__, signs)) and (matches := list(pattern.finditer(rewrite))):
            telling = {found[found.lastindex or 0] for found in matches}
            excused = pattern.search(source) or all(word in source for word in telling)
            if not excused or _keeps_less(source, rewrite, 1 / 3, 6):
                return kind
    if len(source) >= 200 and len(rewrite) < len(source) / 4:
        return "summary"
    if len(rewrite) > 3 * len(source) + 400:
        return "padded"
    return "unrelated" if not _plainly_kept(source, rewrite) and _keeps_less(source, rewrite, 0.1, 10) else None


def _plainly_kept(source: str, rewrite: str) -> bool:
    words = set(source.split())
    return len(words.intersection(rewrite.split())) > 0.75 * len(words)


def _roots(words: Iterable[str]) -> set[str]:
    """Some scripts have no spaces, so a word in another alphabet stands for each two characters of it."""
    return {
        root
        for word in words
        for root in ([word[:4]] if word.isascii() else (word[at : at + 2] for at in range(max(1, len(word) - 1))))
    }


def _keeps_less(source: str, rewrite: str, share: float, least: int) -> bool:
    """Whether under that share of the source's words are left, if it has enough of them to tell."""
    said = _stems(source)
    return len(said) >= least and len(said & _stems(rewrite)) / len(said) < share


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in WORD.findall(text) if word not in FUNCTION_WORDS}


def _plain(text: str) -> str:
    return text.replace("\u2019", "'")
