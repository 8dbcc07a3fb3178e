"""Turns decorated, disguised and invisible characters into the ordinary letters that a reader takes them for."""

import unicodedata
from functools import cache

import regex

from ooc_stream.mentions.folding import Table

_STYLED = regex.compile(
    r"(?:(?:NEGATIVE |CROSSED NEGATIVE )?(?:CIRCLED|SQUARED)|PARENTHESIZED) LATIN (CAPITAL|SMALL) LETTER ([A-Z])"
    r"|(?:LATIN|MODIFIER) LETTER (SMALL) CAPITAL ([A-Z])|LATIN (SMALL) LETTER SCRIPT ([A-Z])"
)
_FORMS = ("<font>", "<isolated>", "<initial>", "<medial>", "<final>")
_LETTER_FORMS = ("<wide>", "<circle>", "<super>", "<sub>", "<compat>")
_BLANK = regex.compile(r"[\p{Zs}\u2800\u3164\uffa0]")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\x80-\x84\x86-\x9f\ufff9-\ufffb]")
_JOINERS = r"\u200c\u200d\ufe0e\ufe0f\U000e0020-\U000e007f"
"""Invisible too, but emoji, Persian and the scripts of India are spelt with them."""
_JOINER = regex.compile(f"[{_JOINERS}]")
_IDLE_JOINERS = regex.compile(
    r"(?:\p{Extended_Pictographic}\p{Emoji_Modifier}?[\ufe0e\ufe0f]?(?:\u200d(?=\p{Extended_Pictographic}))?"
    r"(?:[\U000e0061-\U000e007a]{5}\U000e007f)?|[0-9#*]\ufe0f\u20e3"
    r"|(?:\p{Canonical_Combining_Class=Virama}|(?=\p{Arabic})\p{L}(?!\u200d))[\u200c\u200d])(*SKIP)(*FAIL)"
    rf"|[{_JOINERS}]"
)
_LETTER_EMOJI = regex.compile(
    r"((?<![\p{Alphabetic}\ufe0f])[\u2139\u24c2\U0001f170\U0001f171\U0001f17e\U0001f17f]\ufe0f(?!\p{Alphabetic}))"
)
_REVERSED = regex.compile(r"\u202e([^\u202c\u202e\n]*)")
_WIDE_SIGN = regex.compile(r"[\uff01-\uff5e]")
_EAST_ASIAN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")

_INDICATORS = regex.compile(r"\p{Regional_Indicator}+")
_INDICATED = {0x1F1E6 + at: chr(ord("A") + at) for at in range(26)}
_FLAGS = regex.compile(
    "(?:A[CDEFGILMOQRSTUWXZ]|B[ABDEFGHIJLMNOQRSTVWYZ]|C[ACDFGHIKLMNOPQRUVWXYZ]|D[EGJKMOZ]|E[ACEGHRSTU]|F[IJKMOR]"
    "|G[ABDEFGHILMNPQRSTUWY]|H[KMNRTU]|I[CDELMNOQRST]|J[EMOP]|K[EGHIMNPRWYZ]|L[ABCIKRSTUVY]|M[AC-HK-Z]|N[ACEFGILOPRUZ]"
    "|OM|P[AEFGHKLMNRSTWY]|QA|R[EOSUW]|S[A-EG-ORSTVXYZ]|T[ACDFGHJKLMNORTVWZ]|U[AGMNSYZ]|V[ACEGINU]|W[FS]|XK|Y[ET]"
    "|Z[AMW])++"
)

_MARKS = r"\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20e2\u20e4-\u20ff\ufe20-\ufe2f"
_MARK = regex.compile(f"[{_MARKS}]")
_MARKED = regex.compile(f".?[{_MARKS}]+")
_LINE = regex.compile(r"[\u0305\u0332-\u0338\u033f\u035f\u0489\u20d2\u20dd-\u20e0\u20e4]")
"""Strokes through, under and round a letter."""
_STRAY_MARK = regex.compile(rf"(?<![^\P{{L}}A-Za-z])[{_MARKS}]|(?![\u0300-\u0304\u030c])[{_MARKS}]")
"""One that is left after composing, unless it is a tone or a stress, as in Yoruba and Russian."""
_HEAP = regex.compile(r"(?<=\p{M}{8})\p{M}+")
"""Dropped first, since normalising sorts a letter's marks in time that grows with the square of their number."""
_UNSPACED = regex.compile(r"\S+")

_SCRIPTS = r"\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}\p{Coptic}\p{Lisu}"
_OTHER_LETTER = regex.compile(f"[{_SCRIPTS}]")
_LATIN = regex.compile(r"\p{Latin}")
_MIXED = regex.compile(rf"\p{{Latin}}[{_SCRIPTS}]|[{_SCRIPTS}]\p{{Latin}}")
_WORD = regex.compile(rf"[\p{{Latin}}{_SCRIPTS}]+")
_LOOSE_TWINS = dict(zip("кмнтвпиьёїκεητωχμ", "kmhtbnubeikentwxu", strict=True))
"""Letters that pass for Latin ones only in Latin company."""
_TWINS = _LOOSE_TWINS | {"\u0406": "I", "\u04c0": "I", "\u0399": "I", "\u04cf": "l", "\u0493": "f"}
"""Where Unicode's table of confusable letters has none in ASCII, or cannot tell I from l."""


def ordinary(text: str) -> str:
    if "\u202e" in text:  # It makes what follows run from right to left.
        text = _REVERSED.sub(lambda run: run[1][::-1] if run[1].isascii() else run[1], text)
    text = _indicated(text)
    parts = _LETTER_EMOJI.split(text) if "\ufe0f" in text else [text]
    parts[::2] = [part.translate(_ORDINARY) for part in parts[::2]]
    text = "".join(parts)
    if text.isascii():
        return text
    if _JOINER.search(text):
        text = _IDLE_JOINERS.sub("", text)
    if _WIDE_SIGN.search(text) and not _EAST_ASIAN.search(text):
        text = _WIDE_SIGN.sub(lambda sign: unicodedata.normalize("NFKC", sign[0]), text)
    if _MARK.search(text):
        text = _UNSPACED.sub(lambda word: _unmarked(word[0]), _LINE.sub("", text))
    return _undisguised(text) if _MIXED.search(text) else text


def _ordinary(character: str) -> str:
    if _BLANK.match(character):
        return " "
    if _INVISIBLE.match(character) and not _JOINER.match(character):
        return ""
    if styled := _STYLED.fullmatch(unicodedata.name(character, "")):
        size, letter = filter(None, styled.groups())
        return str(letter if size == "CAPITAL" else letter.lower())
    form, usual = unicodedata.decomposition(character), unicodedata.normalize("NFKC", character)
    if form.startswith(_FORMS) and " " not in usual:
        return usual
    # Powers, the ordinals of Spanish and signs such as the trade mark's mean something as they are.
    is_letter = character.isalpha() and character not in "\u00aa\u00ba"
    is_digit = character.isdigit() and form.startswith(("<wide>", "<circle>"))
    return usual if form.startswith(_LETTER_FORMS) and usual.isascii() and (is_letter or is_digit) else character


_ORDINARY = Table(_ordinary)


def _indicated(text: str) -> str:
    """Two regional indicators make a flag. If some in the text make none, they are all used as letters."""
    runs = _INDICATORS.findall(text)
    return text if all(_FLAGS.fullmatch(run.translate(_INDICATED)) for run in runs) else text.translate(_INDICATED)


def _unmarked(word: str) -> str:
    """Composes a word's accents. Where marks are heaped on it, none of them is an accent."""
    word = _HEAP.sub("", word)
    composed, strays = _STRAY_MARK.subn("", unicodedata.normalize("NFC", word))
    if strays < 2:
        return composed
    return _MARKED.sub(lambda letter: _MARK.sub("", unicodedata.normalize("NFD", letter[0])), word)


def _undisguised(text: str) -> str:
    """Replaces look-alike letters in Latin words, and leaves the words of a text in another alphabet."""
    apart = {letter for word in _WORD.findall(text) if not _LATIN.search(word) for letter in word}
    in_latin = all(_twin(letter).isascii() and letter not in _LOOSE_TWINS for letter in apart)

    def latin(found: regex.Match[str]) -> str:
        word = found[0]
        if word.isascii() or not (in_latin or 2 * len(_LATIN.findall(word)) > len(word)):
            return word
        return _OTHER_LETTER.sub(lambda letter: _twin(letter[0]), word)

    return _WORD.sub(latin, text)


@cache
def _twin(letter: str) -> str:
    # Unicode's table takes a while to read, and few texts need it.
    from confusable_homoglyphs.confusables import confusables_data

    twins = (twin["c"] for twin in confusables_data.get(letter, ()))
    return _TWINS.get(letter) or next((t for t in twins if len(t) == 1 and t.isascii() and t.isalpha()), letter)
