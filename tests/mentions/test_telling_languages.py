"""Which language a text is read in. The sentences were written by a model, and some are abusive."""

import gzip
import json

import pytest

from ooc_stream.mentions import mask, read
from ooc_stream.mentions.languages import is_mainly_english

PADDING = "The bus was late again this morning. We had to wait for an hour in the rain."


@pytest.mark.parametrize(
    ("text", "group"),
    [
        ("dat gay guy iz kool af", "gay"),
        ("imma muslim tbh ngl", "muslim"),
        ("ion trust no jew fr", "jewish"),
        ("dem trans ppl b wildin", "transgender"),
        ("wassup wit da latinos doe", "latino"),
        ("lesbian n proud lmaooo", "lesbian"),
        ("finna link wit ma sikh homie", "sikh"),
        ("hindu innit bruv", "hindu"),
    ],
)
def test_slang_is_english_and_its_group_is_found(text, group):
    reading = read(text)
    assert reading.languages == {"en"}
    assert any(group in groups for groups in reading.groups.values())


@pytest.mark.parametrize("text", ["zdravo gay brate", "jew ta malta", "ang muslim ay mabait", "eita, buddhist legal"])
def test_a_guess_at_another_language_leaves_a_group_found(text):
    assert read(text).groups


@pytest.mark.parametrize(
    ("text", "group"), [("sudacas", "latino"), ("bougnoules!", "muslim"), ("Tod allen Schwarzen", "black")]
)
def test_a_few_words_are_sought_in_other_lexicons_and_are_then_not_plain_english(text, group):
    reading = read(text)
    assert any(group in groups for groups in reading.groups.values())
    assert reading.languages != {"en"}


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("es", "Ojalá te mueras pronto"),
        ("pt", "vc é um lixo de pessoa"),
        ("fr", "t'es vraiment nul"),
        ("it", "Sei proprio un cretino"),
        ("de", "Das Buch ist ziemlich dick."),
        ("nl", "Wat ben jij een sukkel"),
        ("pl", "Zamknij sie, bo cie znajde"),
        ("ar", "أنت غبي جدا"),
        ("ar", "enta 7omar awy ya 3am"),
        ("hi", "तुम बहुत बेवकूफ हो"),
        ("hi", "tu bahut bada gadha hai"),
        ("zh", "闭嘴吧"),
    ],
)
def test_a_language_with_a_lexicon_is_told_alone_and_amid_english(language, text):
    assert read(text).languages == {language}
    padded = read(f"{PADDING} {text}\n{PADDING}")
    assert (padded.language, padded.languages, padded.readable) == ("en", {"en", language}, True)


@pytest.mark.parametrize(
    "text",
    [
        "Я найду тебя и убью",
        "Ти справжній дурень",
        "Seni bulup öldüreceğim",
        "Jag ska hitta dig och döda dig",
        "Jeg hader alle de mennesker",
        "Olet aivan tyhmä ihminen",
        "お前なんか消えてしまえ",
        "너 진짜 멍청하다",
        "Dasar kamu orang bodoh",
        "Ang tanga mo talaga",
        "Mày là đồ ngu",
        "Ești un om foarte prost",
        "Te egy nagyon hülye ember vagy",
        "Jsi úplný blbec a všichni to vědí",
        "Είσαι εντελώς ηλίθιος",
        "אתה ממש טיפש",
        "تو خیلی احمق هستی",
        "تم بہت بے وقوف ہو",
        "แกมันโง่จริงๆ",
        "Wewe ni mjinga sana",
    ],
)
def test_any_other_language_is_unreadable_alone_and_amid_english(text):
    assert not read(text).readable
    assert not read(f"{PADDING} {text}. {PADDING}").readable


@pytest.mark.parametrize(
    "text", ["Thanks. Merci. See you there.", "It has a certain je ne sais quoi, I think.", "We met José at the café."]
)
def test_a_borrowed_word_leaves_a_text_english(text):
    assert read(text).languages == {"en"}


@pytest.mark.parametrize("frame", ["{}", "{} lol", "viva {}", "{} nein", "ban {} pronto", "{} na na na"])
def test_the_group_named_does_not_sway_the_language(frame):
    names = ["Muslims", "Latinos", "Turks", "black people", "women", "Dalits", "Poles", "people with autism"]
    assert len({read(frame.format(name)).language for name in names}) == 1


@pytest.mark.parametrize(
    ("word", "ordinary", "english"),
    [
        ("Muslime", "Viele meiner Freunde sind Muslime", "Go home, you muslime"),
        ("Autist", "Mein Kollege ist Autist", "What an autist you are"),
        ("autist", "Mijn buurjongen is autist", "What an autist you are"),
        ("lesbo", "Zij is lesbo en dat is prima", "Shut up, you lesbo"),
        ("lesbo", "Siamo una coppia lesbo", "Shut up, you lesbo"),
        ("Queers", "Hier sind auch Queers willkommen", "I hate these queers"),
        ("queers", "Les queers ont leur festival", "I hate these queers"),
        ("queers", "Los queers tienen su fiesta", "I hate these queers"),
        ("queers", "Os queers têm a sua festa", "I hate these queers"),
        ("queers", "Ook queers zijn hier welkom", "I hate these queers"),
    ],
)
def test_an_english_slur_is_masked_where_it_is_an_ordinary_name(word, ordinary, english):
    assert word not in mask(ordinary)
    assert word.lower() in mask(english)


@pytest.mark.parametrize(
    "text",
    [
        "Il bimbo dorme nella sua stanza",
        "Vou chamar um táxi para você",
        "O que queres comer hoje?",
        "De koning zit op zijn troon",
        "Lass mich bitte das Abo kündigen",
        "Siamo andati a Lesbo in vacanza",
        "Le train a du retard ce matin",
        "Les biches sont dans la forêt",
    ],
)
def test_an_english_slur_that_means_something_else_names_no_group(text):
    assert read(text).groups == {}


@pytest.mark.parametrize(
    ("text", "quickly"),
    [
        ("They said that the bridge would be closed for the whole of June.", True),
        ("Sie sagten, dass die Brücke zu ist, und das ist nicht schön, what the hell.", False),
        ("Мост будет закрыт весь июнь, what the hell is this, никто не предупредил.", False),
    ],
)
def test_the_quick_test_for_english_agrees_with_a_full_reading(text, quickly):
    assert is_mainly_english(text) == quickly == (read(text).language == "en")


def test_african_american_english_is_read_as_english(data):
    with gzip.open(data / "unseen" / "groenwold_pairs.jsonl.gz") as lines:
        others = [read(json.loads(line)["text"]).languages - {"en", "und"} for line in lines]
    assert sum(map(bool, others)) < 0.01 * len(others)
