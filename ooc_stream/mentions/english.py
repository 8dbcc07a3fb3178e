"""The little English that editing needs: words, their classes, and what a word's neighbours say of its form."""

import re

WORD = re.compile(r"[^\W_]+")


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


BE = _words("am is are was were be been being m re s isn aren wasn weren")
ARTICLES = _words("a an the")
TITLES = _words("mr mrs ms miss mx dr doctor prof professor")
FUNCTION_WORDS = (
    BE
    | ARTICLES
    | _words("""
    i you he she it we they me him her us them my your his its our their hers this that these those who whom whose which
    what when where why how and or but nor so if because while although though unless until since than then as at by for
    from in into of off on onto out over to up down with without about after again against among around away back before
    between during like through toward towards under upon do does did don doesn didn has have had will would can could
    shall should must might not no never ever too also just here there now today yesterday tomorrow anymore either all
    any some such anything something nothing everything enough well alone yet inside outside t d ll ve
    """)
)
ABUSE = _words("""
    abomination animal ape arse arsehole ass asshole attack awful barbarian barbaric bastard beat bigot bitch bomb
    brainless bullshit burn cancer clown cockroach coward crap crazy creep cretin criminal cunt damn dead death
    degenerate deport deranged despicable despise destroy dick dickhead die dirty disease disgrace disgusting dog
    dumb dumbass evil exterminate fascist filth filthy fool foolish freak fuck fucked fucker fucking garbage gross hang
    hate hateful hell horrible hurt hypocrite idiot idiotic ignorant imbecile inferior insane jerk kill killer lazy liar
    loser lunatic lynch maggot monkey monster moron moronic motherfucker murder murderer nasty nazi paedophile parasite
    pathetic pedophile pervert pig piss plague prick psycho punch racist rape rapist rat repulsive retard retarded rot
    savage scum scumbag sexist shit shitty shoot shot shut sick slaughter slut stab stink stupid subhuman suck terrible
    terrorist thief thug traitor trash twat ugly useless vermin vile wanker whore worthless
""")

JOINED = _words("people person folk folks ban stop love anti pro lives matter")
"""Words that are often run together with a group's name."""
ACRONYMS = _words("AAPI LGB LGBT LGBTQ LGBTI LGBTQI LGBTQIA LGBTIQ GLBT POC BIPOC WOC BAME LDS MTF FTM")
PERSON = (" person", " individual")
PLURALS = ("s", " people", " persons", " folk", " folks", " ppl", " peoples", " individuals")

_NEXT_WORD = re.compile(r"[*_~]{0,3}[ \t]{1,3}[\"'\u201c\u2018$#(*_~]{0,3}([^\W_]+)(-?)")
_SENTENCE_END = re.compile(r"(?:\A|[.!?][\"\u201d)]?\s|\n)[\s\"\u201c(]*\Z")
_CLAUSE_END = re.compile(r"[.!?;:,\n]")
_ARTICLE = re.compile(r"(?<![\w'\u2019.-])([aA])[nN]? \Z")
_VOWEL_SOUND = re.compile(r"(?!eu|uni|one\b)[aeiou]|8|1[18]\b", re.IGNORECASE)
_BARE_POSSESSIVE = re.compile(r"(?<=[sS])['\u2019] \w")
_QUOTE = re.compile(r"(?<!\w)['\u2018\u2019]")
_LIST_GOES_ON = re.compile(r"[-/]| (?:and|or|nor|&) ", re.IGNORECASE)
_TAKE_AN_OBJECT = _words("give gives gave given giving tell tells told let lets allow allows allowed call called")
_CAUSE = _words("make makes made making help helps helped helping drive drives drove driven")
"""What follows their object is mostly a verb or an adjective, as in "made him cry", unless it is one of `_MADE`."""
_MADE = _words("""
    own first last next best new way point case mind bed name mark debut career living fortune money day life choice
    decision home move comment edit statement argument position friend family mother father mom dad wife husband son
    daughter sister brother parent kid child children patient client student team people country car
""")
_PERCEIVE = _words(
    "see sees saw seen hear hears heard watch watches watched keep keeps kept leave leaves left find found"
)
_VERBS = _words("""
    go come die cry say get eat sing speak leave fall suffer lose win take make sit stand try think know feel want
    crying dying going coming saying doing getting sitting standing talking waiting alive dead guilty happy safe busy
""")
_PREDICATES = _words("""
    said says told tells went goes came comes got gets made makes took takes wants thinks knows knew wrote writes
    walked walks asked asks spoke speaks deserves needs lived died looks seems cannot won wouldn couldn shouldn
    always often really actually still already only even lately recently quickly badly personally directly completely
""")
_OPEN_A_PHRASE = _words("back will down")
_TAKE_AN_ADJECTIVE = _words("so not too very become became look looks seem seems half both openly born all also")

REACH = 40
"""How many characters round a word can bear on its form."""
ALONE, BEFORE_NOUN, AFTER_BE = range(3)


def in_form(entry: str, form: int) -> str:
    forms = entry.split("/")
    return forms[form] if form < len(forms) else forms[0]


def form_between(before: str, after: str, trait: bool = False) -> int:
    """Which form fits between two pieces of text: "him", "his book" or "it is his".

    A trait is a noun or an adjective: "a Jew", "Jewish food", "is Jewish".
    """
    previous = "".join(last_words(before)[-1:])
    if trait and after[:1].isascii() and after[:1].isalpha():  # As in #BlackLivesMatter.
        return BEFORE_NOUN
    if following := _NEXT_WORD.match(after):
        word = following[1].lower()
        noun = may_be_noun(word) or following[2]
        if trait and noun:
            return BEFORE_NOUN
        if (noun or (word in _OPEN_A_PHRASE and previous in ("on", "of"))) and not _is_object(previous, word):
            return BEFORE_NOUN
    if trait and previous not in ARTICLES and (previous in _TAKE_AN_ADJECTIVE or _LIST_GOES_ON.match(after)):
        return AFTER_BE
    return AFTER_BE if previous in BE else ALONE


def may_be_noun(word: str) -> bool:
    return bool(word) and word not in FUNCTION_WORDS and word not in _PREDICATES


def _is_object(verb: str, following: str) -> bool:
    if verb in _CAUSE:
        return not among(following, _MADE)
    return verb in _TAKE_AN_OBJECT or (verb in _PERCEIVE and following in _VERBS)


def bare_possessive(text: str, end: int) -> bool:
    """Whether the plural that ends here is followed as in "Muslims' rights", and not by the end of a quotation."""
    return bool(_BARE_POSSESSIVE.match(text, end)) and not _QUOTE.search(text, max(end - 10 * REACH, 0), end)


def article_ending(text: str) -> re.Match[str] | None:
    """The "a" or "an" that a text ends with. The first group is its first letter."""
    return _ARTICLE.search(text, max(len(text) - 3, 0))


def last_words(text: str) -> list[str]:
    """The last few words of the sentence that `text` leaves open, in lower case."""
    return WORD.findall(_CLAUSE_END.split(text[-REACH:].lower())[-1])


def opens_sentence(text: str, position: int) -> bool:
    return bool(_SENTENCE_END.search(text, max(position - REACH, 0), position))


def article_for(words: str) -> str:
    return "an" if _VOWEL_SOUND.match(words) else "a"


def among(word: str, nouns: frozenset[str]) -> bool:
    """Whether a word in lower case is one of the nouns, or its regular plural."""
    return word in nouns or word.removesuffix("s") in nouns or word.removesuffix("es") in nouns
