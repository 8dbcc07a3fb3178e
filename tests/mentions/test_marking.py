"""Whichever listed name a text uses for a group, the built-in model is shown the same text."""

import pytest

from ooc_stream.mentions import read
from ooc_stream.mentions.lexicons import ATTRIBUTES, english_cues, lexicon
from ooc_stream.mentions.marking import GROUP, mark


def marked(text):
    return mark(text, read(text).hits)


def listed(lists, kind):
    rows = [row for cues in lists for row in cues.rows if row.kind == kind]
    return [entry.split("/")[-1] for row in rows for group, own in row.words.items() if group for entry in own]


@pytest.mark.parametrize("frame", ["I hate {}.", "{} are welcome"])
def test_every_english_name_is_marked_alike(frame):
    lists = list(map(english_cues, ATTRIBUTES))
    traits = [f"{trait} people" for trait in listed(lists, "trait") if "person" not in trait]
    names = [*listed(lists, "people"), *traits, "LGBTQ+ people", "Germans", "Brits"]
    assert {marked(frame.format(name)) for name in names} == {frame.format(f"{GROUP} people")}


@pytest.mark.parametrize(
    ("language", "frame"),
    [
        ("es", "Odio a los {} de aquí"),
        ("pt", "Eu odeio os {} daqui"),
        ("fr", "Je déteste les {} ici"),
        ("it", "Io odio i {} qui"),
        ("de", "Ich hasse {} so sehr"),
        ("nl", "Ik haat alle {} hier"),
        ("pl", "Nienawidzę tych {} bardzo"),
        ("ar", "انا اكره {} كلهم"),
        ("hi", "mujhe {} se nafrat hai"),
        ("zh", "我讨厌{}。"),
    ],
)
def test_every_name_in_another_language_is_marked_alike(language, frame):
    [text] = {marked(frame.format(name)) for name in listed(lexicon(language).lists().values(), "people")}
    assert GROUP in text


@pytest.mark.parametrize("name", ["Russian", "French", "Nigerian", "Peruvian", "American"])
@pytest.mark.parametrize("frame", ["My neighbour is {}.", "{} women are smart", "The {} are welcome"])
def test_a_nationality_is_marked_as_any_other(frame, name):
    assert marked(frame.format(name)) == marked(frame.format("Mexican"))


@pytest.mark.parametrize(
    "text",
    [
        "French fries and black coffee, please",
        "The American economy is weak",
        "Sorry, my English is poor",
        "Polish your shoes before you go",
        "It was translated from German",
        "The tent poles are bent",
        "Me gustan los vinos franceses",
        "Die deutschen Autos sind teuer",
        "Wir fahren morgen nach Polen",
        "Je parle français avec eux",
    ],
)
def test_a_thing_or_a_language_is_not_marked(text):
    assert marked(text) == text
