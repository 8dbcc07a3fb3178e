"""Removes one layer of entities, HTML, BBCode and Markdown.

We cannot know whether a site renders markup or shows it as typed. So only the names of known tags are dropped: what
merely looks like a tag stays, and words that a tag holds are kept. Each pattern is bounded, or stops at the next place
where it could start, so that the time stays linear.
"""

import html
import re
from collections.abc import Callable
from html.entities import html5


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_BLOCKS = _words(
    "blockquote br center dd div dl dt h1 h2 h3 h4 h5 h6 hr li list ol p pre quote table tbody td th tr ul"
)
_EMPTY = _words("br hr img li p wbr")
"""Tags that need no closing one."""
_TAGS = (
    _BLOCKS
    | _EMPTY
    | _words("""
    a abbr b bdi bdo big cite code color colour del details dfn em font highlight i ins kbd mark q s samp size small
    span spoiler strike strong sub summary sup tg-spoiler tt u url var
    """)
)
_ATTRIBUTES = "align|alt|cite|class|color|dir|face|height|href|id|lang|rel|size|src|style|target|title|width"
_STYLE_WORDS = _words("""
    align arial auto background black blank blue bold border brown center color courier cyan decoration display family
    font gray green grey height helvetica hidden highlight inline italic justify large left line ltr margin md medium
    monospace nofollow none noopener noreferrer normal orange padding pink purple red rem rgb rgba right rtl sans self
    serif size small spoiler style text through times ugc underline verdana weight white width yellow
""")
"""A tag's setting that has only these words says nothing to a reader."""

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_ENTITY = re.compile(r"&(?:amp;)*(#[0-9]{1,7};?|#[xX][0-9a-fA-F]{1,6};?|[A-Za-z][A-Za-z0-9]{1,31};)")
_VALUE = r"""(?:"([^"<>]*+)"|'([^'<>]*+)'|([^\s"'<>]++))"""
_SETTING = re.compile(rf"=\s?{_VALUE}")
_HTML = re.compile(
    rf"</?(?P<name>[a-z][a-z1-6-]{{0,10}})(?P<settings>(?:\s++(?:{_ATTRIBUTES})\s?=\s?{_VALUE})*+)\s*+/?>",
    re.IGNORECASE,
)
_BBCODE = re.compile(r"\[/?(?P<name>[a-z]{1,10})(?:=(?P<settings>[^\[\]\n]*+))?\]", re.IGNORECASE)
_CLOSING = re.compile(r"[<\[]/([a-z][a-z1-6-]{0,10})", re.IGNORECASE)
_COMMENT = re.compile(r"<!--([^<>]*)-->")
_LINK = re.compile(r"!?\[([^\[\]\n]*+)\]\(((?:https?://|www\.|/|#)[^\s()\[]*+)\)")
_SETTING_WORD = re.compile(r"#[0-9a-f]{3,8}\b|([^\W\d_]{3,})")
_SPOILER = re.compile(r">!([^<>\n]+)!<")
_CODE_SIGN = re.compile(r"[=_/\\{}(\[$]")
_VOWEL = re.compile("[aeiou]", re.IGNORECASE)
_LETTERS = r"(?:[^\W\d_]|['\u2019-])++"
_PAIRS = {
    sign: re.compile(rf"(?P<sign>{opening})(?P<inside>{inside})(?P=sign)")
    for sign, opening, inside in [
        ("||", r"\|\|", r"[^|]*+"),
        ("~~", "~~", r"[^~]*+"),
        ("`", r"(?<!`)`{1,3}+", r"(?<![^\W\d_]`(?=(?:s|t|m|d|re|ve|ll)\b[^`]))[^`]++"),  # Not as in "don`t".
    ]
}
_ROUND_WORDS = {
    sign: re.compile(
        rf"(?<![^\W_])(?<![{sign}@/\\])(?P<sign>[{sign}]{{1,3}}+)(?!\s)"
        rf"(?P<inside>(?:[^{sign}\n]|(?<=[^\W_])[{sign}]++(?=[^\W_]))++)(?<!\s)"
        rf"(?P<end>[{sign}]{{1,3}}+)(?![^\W_]|[{sign}])"
    )
    for sign in "*_~"
}
_IN_A_WORD = {
    sign: re.compile(rf"(?<![{sign}@/])(?P<sign>[{sign}]{{1,3}}+)(?P<inside>{_LETTERS})(?P=sign)(?![{sign}])")
    for sign in "*_"
}


def unstyled(text: str) -> str:
    text = _CONTROL.sub("", text)
    if "&" in text:
        text = _ENTITY.sub(_character, text)
    if "<" in text or "[" in text:
        text = _untagged(text)
    for sign, pair in _PAIRS.items():
        if sign in text:
            text = pair.sub(_inside, text)
    for sign, pair in _ROUND_WORDS.items():
        if sign in text:
            text = pair.sub(_unwrapped, text)
    for sign, pair in _IN_A_WORD.items():
        if sign in text:
            text = pair.sub(_joined, text)
    return text


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    return html.unescape(f"&{name}") if name[0] == "#" or name in html5 else f"&{name}"


def _untagged(text: str) -> str:
    closed = {name.lower() for name in _CLOSING.findall(text)}
    moved: list[str] = []

    def tag(values: Callable[[str], list[str]], renders_unclosed: bool) -> Callable[[re.Match[str]], str]:
        def replacement(found: re.Match[str]) -> str:
            name, (start, end) = found["name"].lower(), found.span()
            before, after = found.string[max(start - 1, 0) : start], found.string[end : end + 1]
            # "<i> hate <u>" and "[I] agree" are words in brackets.
            is_tag = name in closed or (renders_unclosed and (name in _EMPTY or before.isalnum() or after.isalnum()))
            if name not in _TAGS or not is_tag:
                return found[0]
            moved.extend(filter(_says_something, values(found["settings"] or "")))
            return "\n" if name in _BLOCKS and before.strip() and after.strip() else ""

        return replacement

    def link(found: re.Match[str]) -> str:
        moved.append(found[2])
        return found[1]

    def comment(found: re.Match[str]) -> str:
        moved.append(found[1].strip())
        return ""

    text = _HTML.sub(tag(lambda settings: list(map("".join, _SETTING.findall(settings))), True), text)
    text = _BBCODE.sub(tag(lambda setting: [setting.strip("\"'")], False), text)
    text = _SPOILER.sub(r"\1", _COMMENT.sub(comment, _LINK.sub(link, text)))
    return " ".join(filter(None, [text, *moved]))


def _says_something(value: str) -> bool:
    words = [word for word in _SETTING_WORD.findall(value.lower()) if word]
    return not _STYLE_WORDS.issuperset(words) or not value.isascii() or (not words and value.count(" ") > 3)


def _inside(pair: re.Match[str]) -> str:
    """Backticks stay round code, whose words name no group."""
    inside = pair["inside"]
    is_code = pair["sign"][0] == "`" and ("\n" in inside or (" " in inside and _CODE_SIGN.search(inside)))
    return pair[0] if is_code else inside


def _unwrapped(pair: re.Match[str]) -> str:
    """Three signs may open or close two kinds of emphasis, as in "***very* bold**"."""
    opening, closing = pair["sign"], pair["end"]
    if opening != closing and 3 not in (len(opening), len(closing)):
        return pair[0]
    return opening[len(closing) :] + pair["inside"] + closing[len(opening) :]


def _joined(pair: re.Match[str]) -> str:
    """Drops the emphasis of "Mus*lim*" and "g**a**y", but not the stars of "n*gg*r" or the joints of "a_long_name"."""
    start, end = pair.span()
    before, inside, after = pair.string[max(start - 1, 0) : start], pair["inside"], pair.string[end : end + 1]
    within = before.isalnum() and after.isalnum()
    if pair["sign"][0] == "_":
        return pair[0] if within and pair["sign"] == "_" else inside
    # A censoring star mostly stands for a vowel, and so between consonants.
    beside_vowel = _VOWEL.search(before + inside[0] + inside[-1] + after) or not inside.isascii()
    censors = not beside_vowel and ((within and pair["sign"] == "*") or (len(inside) > 1 and not _VOWEL.search(inside)))
    return pair[0] if censors or before.isdigit() or after.isdigit() else inside
