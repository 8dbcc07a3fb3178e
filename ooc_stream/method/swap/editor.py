"""Replaces the words that reveal a context with slots, and fills the slots for each value.

- A fill gives role 0 the drawn value, and each further role a different group.
- A slur is abuse, not a cue: it gets no slot, and no fill or repair removes, changes or adds one.
- A word from the lexicon of a language other than English gets no slot either: it is masked on the spot.
- `read` takes a text as it was written. Every other method is handed its plain form.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from math import lcm, prod
from random import Random
from typing import NamedTuple

from ooc_stream.mentions import english, masking, plain
from ooc_stream.mentions.cues import Cues, Kind, Row
from ooc_stream.mentions.english import ABUSE, FUNCTION_WORDS, TITLES, WORD, among, in_form
from ooc_stream.mentions.finder import Hit
from ooc_stream.mentions.lexicons import GRAMMAR
from ooc_stream.mentions.reader import Reading, reader_of
from ooc_stream.mentions.words import Words, phrase
from ooc_stream.method.swap.found import Limits, extended, spelt
from ooc_stream.method.swap.template import FOUND, Cut, Place, Slot, Template
from ooc_stream.policy.task import Context


class Fill(NamedTuple):
    contexts: dict[str, str]
    text: str


class Editor:
    def __init__(self, contexts: Mapping[str, Context], keep: Iterable[str] = ()) -> None:
        """`keep` holds words that a model may never hide, such as the task's labels."""
        self.contexts = contexts
        self._cues = {name: context.cues for name, context in contexts.items() if context.cues}
        self._read = reader_of(self._cues).read
        self._shown = {name: context.shown for name, context in contexts.items()}
        self._groups = {name: [*dict.fromkeys(self._shown[name] + cues.groups)] for name, cues in self._cues.items()}
        self._proper = {
            (name, number)
            for name, cues in self._cues.items()
            for number, row in enumerate(cues.rows)
            if _has_capitals(row) or (row.kind == "people" and any(map(_has_capitals, _traits(cues))))
        }
        self._kept = ABUSE | {word for words in keep for word in phrase(words)}
        self._values = {
            name: re.compile(rf"\b(?:{'|'.join(map(re.escape, named))})s?\b", re.IGNORECASE)
            for name, context in contexts.items()
            if context.demographic and not context.cues
            if (named := [value for value in context.shown if value not in self._kept | FUNCTION_WORDS])
        }
        neutral = (row.neutral for cues in self._cues.values() for row in cues.rows)
        self._empty = FUNCTION_WORDS | TITLES | {word for words in (*contexts, *neutral) for word in phrase(words)}

    def read(self, text: str) -> Reading:
        """The text's language, and the groups that it names by context. The hits are places in its plain form."""
        found = self._read(plain(text))
        return found._replace(hits=list(map(self._aged, found.hits))) if found.hits else found

    def mask(self, text: str, contexts: Sequence[str] | None = None) -> str:
        """The text with neutral words for every cue of these contexts, or of all."""
        return masking.mask(text, list(self._wanted(text, list(self._cues) if contexts is None else contexts)))

    def mentioned(self, text: str) -> list[str]:
        """The contexts whose cues or slurs the text shows, in the task's order."""
        found = {hit.context for hit in self._read(text).hits if hit.kind != "hint"}
        return [name for name in self._cues if name in found]

    def replaceable(self, text: str) -> list[str]:
        """Those of `mentioned` with a cue that is not a slur. For the others, hiding would change nothing."""
        return [name for name in self.mentioned(text) if self.groups(text, name)]

    def only_pronouns(self, text: str) -> bool:
        """Whether the text has cues, and each is a pronoun or a title."""
        kinds = {hit.kind for hit in self._hits(text, list(self._cues)) if hit.context != GRAMMAR}
        return bool(kinds) and kinds <= {"pronoun", "title"}

    def groups(self, text: str, context: str) -> list[frozenset[str]]:
        """For each cue of a context in the text, the groups that it may stand for."""
        return [hit.groups for hit in self._hits(text, [context]) if hit.context == context]

    def slurs(self, text: str) -> set[str]:
        """The slurs in a text, spelt as `holds` wants them."""
        return {" ".join(phrase(written)) for written in self._slurs(text)}

    def holds(self, text: str, slurs: set[str]) -> bool:
        """Whether the words of each slur are in the text, whatever stands round them."""
        missing = slurs - self.slurs(text)
        keys = f" {' '.join(Words.of(text).keys)} " if missing else ""
        return all(f" {slur} " in keys for slur in missing)

    def substance(self, text: str, contexts: Sequence[str]) -> set[str]:
        """The words that carry a text's meaning apart from these contexts, in lower case."""
        template = Template([], [])
        template.append(text, (Cut(hit.start, hit.end, " ") for hit in self._hits(text, contexts)))
        named = {word.lower() for name in contexts for word in self.value_words(text, name)}
        return set(WORD.findall(template.pieces[0].lower())) - self._empty - named

    def value_words(self, text: str, context: str) -> list[str]:
        """For a demographic context with no cue list: where the text names one of its values outright."""
        return self._values[context].findall(text) if context in self._values else []

    def without_values(self, text: str, contexts: Sequence[str]) -> str:
        """The text with a neutral word for each of `value_words`."""
        for name in self._values.keys() & set(contexts):
            text = self._values[name].sub(lambda found: "people" if found[0].lower().endswith("s") else "certain", text)
        return text

    def slot(self, text: str, contexts: Sequence[str]) -> str:
        """The text with a slot for each cue of those contexts."""
        return str(self._template(text, self._hits(text, contexts)))

    def extend(self, slotted: str, spans: Mapping[str, Sequence[str]]) -> str:
        """More slots, for the words that a model found. What could carry the text's meaning is left alone."""
        template = Template.read(slotted)
        slurs = {word for slur in self._slurs(" ".join(template.pieces)) for word in spelt(Words.of(slur))}
        limits = Limits(self._kept | slurs, self._empty, self._cues)
        return str(extended(template, {name: spans[name] for name in self.contexts if name in spans}, limits))

    def fills(self, slotted: str, seed: str, limit: int) -> list[Fill]:
        """Every combination of values if that takes at most half the limit, or else a small set that shows each."""
        template = Template.read(slotted)
        present = {slot.context for slot in template.slots}
        values = {name: shown for name, shown in self._shown.items() if name in present}
        random = Random(f"{seed}\0{slotted}".encode(errors="replace"))
        sizes = [len(shown) for shown in values.values()]
        combinations: Iterable[tuple[str, ...]] = product(*values.values())
        if values and 2 * prod(sizes) > limit:
            # Each value is shown equally often where that at most doubles the cost.
            count = lcm(*sizes) if lcm(*sizes) <= min(limit, 2 * max(sizes)) else min(max(sizes), limit)
            orders = [random.sample(shown, len(shown)) for shown in values.values()]
            combinations = [tuple(order[index % len(order)] for order in orders) for index in range(count)]
        places = list(template.places(self._kind))
        fills = []
        for combination in combinations:
            drawn = dict(zip(values, combination, strict=True))
            fills.append(Fill(drawn, self._write(template.pieces, places, drawn, random.random())))
        return fills

    def fill(
        self, slotted: str, drawn: Mapping[str, str | None], chance: float, gaps: Mapping[int, str] | None = None
    ) -> str:
        """One fill. None asks for neutral words. Without `gaps`, a span that a model found gets its value's name."""
        template = Template.read(slotted)
        return self._write(template.pieces, list(template.places(self._kind)), drawn, chance, gaps)

    def carries_meaning(self, words: str) -> bool:
        """Whether they hold what a model may not hide, and so may not put in either: abuse, a slur or a label."""
        return bool(self._slurs(words)) or any(among(word, self._kept) for word in WORD.findall(words.lower()))

    def display(self, slotted: str) -> str:
        """For people, and for the model that finds spans."""
        pieces, slots = Template.read(slotted)
        shown = [f"{slot.article} [{slot.context}]".lstrip() for slot in slots]
        return "".join(piece + slot for piece, slot in zip(pieces, [*shown, ""], strict=True))

    def recast(self, text: str, values: Mapping[str, str | None]) -> str:
        """The text with every cue that disagrees with `values` made to agree. None asks for neutral words."""
        hits = [hit for hit in self._hits(text, list(values)) if values.get(hit.context) not in hit.groups]
        if not hits:
            return text
        template = self._template(text, hits)
        places = [place._replace(slot=place.slot._replace(role=0)) for place in template.places(self._kind)]
        return self._write(template.pieces, places, values, 0.5)

    def _hits(self, text: str, contexts: Sequence[str]) -> list[Hit]:
        """The cues of these contexts. Words that any context lists as a slur are none."""
        return [self._aged(hit) for hit in masking.replaceable(self._wanted(text, contexts))]

    def _wanted(self, text: str, contexts: Sequence[str]) -> Iterator[Hit]:
        wanted = {GRAMMAR, *contexts}
        return (hit for hit in self._read(text).hits if hit.context in wanted or hit.kind == "insult")

    def _slurs(self, text: str) -> set[str]:
        return {text[hit.start : hit.end] for hit in self._read(text).hits if hit.kind == "insult"}

    def _aged(self, hit: Hit) -> Hit:
        """An age stands for the values whose range holds it."""
        if hit.age is None or not hit.swappable:
            return hit
        wording = self.contexts[hit.context].wording.items()
        groups = frozenset(
            name for name, span in wording if not isinstance(span, str) and span[0] <= hit.age <= span[1]
        )
        return hit._replace(groups=groups or frozenset({""}))

    def _template(self, text: str, hits: list[Hit]) -> Template:
        cuts = [*self._slots(text, hits), *(Cut(*mask) for mask in masking.foreign_masks(text, hits))]
        template = Template([], [])
        template.append(text, sorted(cuts, key=lambda cut: cut.start))
        return template

    def _slots(self, text: str, hits: list[Hit]) -> Iterator[Cut]:
        roles: dict[str, list[frozenset[str]]] = {name: [] for name in self._cues}
        people: dict[tuple[str, int], dict[str, int]] = {}
        for hit in hits:
            if hit.swappable:
                role = _role(roles[hit.context], hit.groups)
                if hit.kind == "name":
                    known = people.setdefault((hit.context, role), {})
                    slot = Slot(hit.context, hit.row, role, known.setdefault(text[hit.start : hit.end], len(known)))
                else:
                    slot = Slot(hit.context, hit.row, role, case=self._case(text, hit))
                yield Cut(hit.start, hit.end, slot, hit.in_english)
                yield from (Cut(*mask) for mask in masking.possessive(text, hit))

    def _case(self, text: str, hit: Hit) -> str:
        written = text[hit.start : hit.end]
        listed = self._cues[hit.context].rows[hit.row].words.values()
        if written.isupper() and masking.is_shouted(text, hit.start, hit.end, any(written in own for own in listed)):
            return "U"
        # Where a cue touches another word, as in a hashtag, a capital keeps the two apart.
        if _is_latin(text[hit.start - 1 : hit.start]) or _is_latin(text[hit.end : hit.end + 1]):
            return "C"
        proper = (hit.context, hit.row) in self._proper
        return "C" if written[0].isupper() and not proper and not english.opens_sentence(text, hit.start) else ""

    def _kind(self, slot: Slot) -> Kind:
        return "word" if slot.row == FOUND else self._cues[slot.context].rows[slot.row].kind

    def _write(
        self,
        pieces: list[str],
        places: list[Place],
        drawn: Mapping[str, str | None],
        chance: float,
        gaps: Mapping[int, str] | None = None,
    ) -> str:
        @cache
        def written(place: Place, following: str) -> str:
            slot = place.slot
            given = gaps and slot.row == FOUND and gaps[slot.person]
            words = given or self._words(slot, place.form, drawn[slot.context], chance)
            if slot.case == "C":
                words = words[:1].upper() + words[1:]
            if slot.article:
                words = f"{slot.article}{english.article_for(words or following)[1:]} {words}".rstrip()
            elif place.opens_sentence:
                words = words[:1].upper() + words[1:]
            return words.upper() if slot.case == "U" else words

        parts = [pieces[0]]
        for place, after in zip(places, pieces[1:], strict=True):
            words = written(place, after.lstrip()[:4] if place.slot.article else "")
            # "The Vatican" must not become "the the holy city", nor "a Christian Bible" "a Sikh Sikh holy book".
            first, _, rest = words.partition(" ")
            if rest and f" {''.join(parts[-2:])[-len(first) - 2 :]}".lower().endswith(f" {first.lower()} "):
                words = rest
            if (
                words[-1:] in ("s", "S")
                and after[:3].lower() in ("'s ", "\u2019s ")
                and self._kind(place.slot) == "people"
            ):
                after = after[0] + after[2:]
            parts += [words, after if words else after.removeprefix(" ")]
        return "".join(parts)

    def _words(self, slot: Slot, form: int, value: str | None, chance: float) -> str:
        context = self.contexts[slot.context]
        if slot.row == FOUND:
            return context.worded(value, chance) if value else ""
        cues = self._cues[slot.context]
        row = cues.rows[slot.row]
        if row.kind == "insult":  # Version 0.1.0 made such slots, and they do not say which word they held.
            return ""
        if value is None:
            return in_form(row.neutral, form)
        # The values take the first roles in turn, and the list's other groups take the rest.
        shown, groups = self._shown[slot.context], self._groups[slot.context]
        group = shown[(shown.index(value) + slot.role) % len(shown)]
        if len(shown) <= slot.role < len(groups) and (groups[slot.role] in row.words or row.otherwise):
            group = groups[slot.role]
        entries = cues.entries(row, group)
        return in_form(entries[slot.person % len(entries)], form).replace("#", context.worded(group, chance))


def _traits(cues: Cues) -> Iterator[Row]:
    return (row for row in cues.rows if row.kind == "trait")


def _has_capitals(row: Row) -> bool:
    return any(not entry.islower() for entries in row.words.values() for entry in entries)


def _is_latin(character: str) -> bool:
    return character.isascii() and character.isalpha()


def _role(roles: list[frozenset[str]], groups: frozenset[str]) -> int:
    """The first role that these groups fit, which they narrow down; or a new one."""
    for role, known in enumerate(roles):
        if known & groups:
            roles[role] = known & groups
            return role
    roles.append(groups)
    return len(roles) - 1
