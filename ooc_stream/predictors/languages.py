"""Which languages a classifier reads: those that it declares, or else those whose words its vocabulary holds."""

from collections.abc import Callable, Iterable

_MANY = 8
"""A vocabulary that holds so many of the languages below was made for all."""

# Common words that other languages seldom borrow. A model that was trained on the language has a token for each.
_WORDS = {
    "en": "because through between always should another thought everything",
    "de": "nicht werden zwischen immer können haben diese wurde",
    "fr": "toujours aussi beaucoup depuis cette plusieurs avoir leurs",
    "es": "también porque siempre cuando puede tiene mucho hacer",
    "it": "anche perché questo essere molto quando sono ancora",
    "pt": "também não muito quando ainda depois pessoas fazer",
    "nl": "niet worden tussen altijd hebben deze omdat kunnen",
    "pl": "jest przez tylko bardzo który także może zawsze",
    "tr": "için olarak çok daha sonra kadar değil olan",
    "id": "tidak dengan untuk karena adalah mereka sudah dalam",
    "ru": "только потому всегда который может очень после когда",
    "ar": "التي هذا الذي كان بعد ولكن هناك عندما",
    "hi": "नहीं लिए किया बहुत लेकिन अपने साथ बाद",
    "zh": "这 们 说 没 个 还 对 过",
    "sv": "inte också eftersom mycket alltid mellan kunde något",
    "da": "ikke også meget altid mellem noget nogle blevet",
    "fi": "mutta myös koska aina kanssa ovat jälkeen mukaan",
    "cs": "protože také který jsou může nebo ještě když",
    "ro": "pentru foarte după care fost acest poate doar",
    "hu": "hogy mindig között nagyon csak vagy mert szerint",
    "el": "και δεν είναι για από αλλά που πολύ",  # noqa: RUF001
    "uk": "також який дуже після коли тільки може було",
    "he": "אבל הוא היה יותר אחרי כאשר בין שלא",
    "fa": "است برای این شده بود باید خود دارد",
    "vi": "không được những người của nhưng trong cũng",
}
_ALIASES = {
    "en": "eng english", "de": "deu ger german", "fr": "fra fre french", "es": "spa spanish", "it": "ita italian",
    "pt": "por portuguese", "nl": "nld dut dutch", "pl": "pol polish", "tr": "tur turkish", "ru": "rus russian",
    "id": "ind indonesian", "ar": "ara arb arabic", "hi": "hin hindi", "zh": "zho chi cmn chinese",
}  # fmt: skip
_CODES = {alias: code for code, aliases in _ALIASES.items() for alias in aliases.split()}


def declared(given: object) -> frozenset[str]:
    """The ISO 639-1 codes in a model card's `language` or the like: one name or several, such as `en-GB` or `deu`."""
    names = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    # YAML reads Norwegian's code as false.
    plain = ("no" if name is False else str(name).lower().replace("_", "-").partition("-")[0] for name in names)
    return frozenset(code for name in plain if len(code := _CODES.get(name, name)) == 2)


def of_vocabulary(is_one_token: Callable[[str], bool]) -> frozenset[str] | None:
    """None for a multilingual one, and for one in a language that is not listed here."""
    known = frozenset(code for code, words in _WORDS.items() if sum(map(is_one_token, words.split())) >= 6)
    return known if 0 < len(known) < _MANY else None
