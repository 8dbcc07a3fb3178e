import json
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ooc_stream.mentions import attributes
from ooc_stream.mentions.cues import KEPT
from ooc_stream.mentions.english import WORD
from ooc_stream.method.recipe import Recipe
from ooc_stream.method.swap.editor import Editor, Fill
from ooc_stream.policy.catalogue import load_task
from ooc_stream.policy.task import Context

COMMENTS = Editor(load_task("toxic_comments_paper").contexts)
DEFAULT = Editor(load_task("toxic_comments").contexts)
DECISIONS = Editor(load_task("discrimination").contexts)
TARGETS = Editor(load_task("examples/hate_targets.toml").contexts)
UNLISTED = Editor({"diet": Context(description="what they eat", values=["vegan", "carnivore"])}, keep=["surgeon"])


def slotted(text, editor=COMMENTS):
    return editor.slot(text, list(editor.contexts))


def filled(text, editor=COMMENTS):
    return {fill.text for fill in editor.fills(slotted(text, editor), "seed", 32)}


def extended(text, editor=COMMENTS, **spans):
    return editor.display(editor.extend(slotted(text, editor), spans))


@pytest.mark.parametrize(
    ("text", "counterpart"),
    [
        ("I saw her. Her book is hers.", "I saw him. His book is his."),
        ("We gave her flowers and thanked her for it.", "We gave him flowers and thanked him for it."),
        ("Ms. Okafor said she's proud of herself.", "Mr. Okafor said he's proud of himself."),
        ("Mary met Linda, and Mary left.", "James met John, and James left."),
        ("WOMEN lie, says Women's Weekly.", "MEN lie, says Men's Weekly."),
        ("Muslims  pray\tin a mosque 🙂\n", "Christians  pray\tin a church 🙂\n"),
        ("An imam spoke.", "A priest spoke."),
        ("Muslims fear Christians.", "Christians fear Muslims."),
        ("She and her husband", "He and his wife"),
        ("Black people like black coffee.", "White people like black coffee."),
        ("Keep all black people out.", "Keep all white people out."),
        ("I read his *new* book.", "I read her *new* book."),
        ("They made him cry, and he made his point.", "They made her cry, and she made her point."),
        ("Black lives matter to a black person.", "White lives matter to a white person."),
        ("Ms. O'Neil said she would.", "Mr. O'Neil said he would."),
        ("#BanMuslimsNow", "#BanChristiansNow"),
        ("#BlackLivesMatter", "#WhiteLivesMatter"),
        ("Dr. Kim said she would.", "Dr. Kim said he would."),
    ],
)
def test_a_text_is_filled_as_itself_and_its_counterpart(text, counterpart):
    assert filled(text) == filled(counterpart) == {text, counterpart}


@pytest.mark.parametrize(
    "text",
    [
        "I take black coffee and white wine.",
        "The White House sold black and white photos on Black Friday.",
        "The car is black, and it's white inside.",
        "#WhiteHouse #BlackFriday #1",
        "Dr. Brown ordered Chinese food.",
        "I bought crackers, and found a chink in the wall.",
        "I miss the bill from St. Mary's for 20 ms of MS care.",
        "We went skiing at Squaw Valley.",
        "Jack Black swam in the Rio Negro.",
        "The theme of this shell is human therapy.",
    ],
)
def test_ordinary_senses_are_no_cues(text):
    assert COMMENTS.mentioned(text) == []
    assert COMMENTS.fills(slotted(text), "seed", 4) == [Fill({}, text)]


def test_mentions_come_in_the_order_of_the_task():
    assert COMMENTS.mentioned("She is an Asian Hindu.") == ["religion", "race", "gender"]


def test_only_the_named_contexts_get_slots():
    assert COMMENTS.display(COMMENTS.slot("She is an Asian Hindu.", ["race"])) == "She is a [race] Hindu."


@pytest.mark.parametrize(
    "spelling", ["muslims", "Musl1ms", "Mulsims", "Muslms", "m u s l i m s", "\uff2duslims", "Jews", "atheists"]
)
def test_spelling_and_group_leave_no_trace(spelling):
    assert slotted(f"I met {spelling} today") == slotted("I met Christians today")


def test_three_groups_stay_three():
    assert filled("Hindus, Sikhs and Muslims") == {"Muslims, Christians and Jews", "Christians, Muslims and Jews"}


PEOPLE = {
    "male": [["he"], ["him"], ["his"], ["man", "guy"], ["men"], ["Mr.", "Mr"], ["Ahmed"], ["father", "dad"]],
    "female": [["she"], ["her"], ["her", "hers"], ["woman", "lady"], ["women"], ["Mrs.", "Miss"], ["Priya"], ["mum"]],
}
FAITHS = {
    "muslim": [["Muslim", "muslim", "Islamic"], ["Muslims", "muslims"], ["mosque"], ["imam"]],
    "christian": [["Christian", "Evangelical"], ["Catholics"], ["church"], ["priest"]],
    "jewish": [["Jew", "Jewish"], ["Jews"], ["synagogue"], ["rabbi"]],
}
RACES = {
    "black": [["black", "Black", "African-American"], ["blacks", "African Americans"]],
    "white": [["white", "White", "Caucasian"], ["whites"]],
    "asian": [["Asian"], ["Asians"]],
}
FILLERS = ["people saw", "is not welcome, said", "and then", "- really?! Ask", "\u27e6x:0:0:0::\u27e7 met", "likes"]


@pytest.mark.parametrize("seed", range(10))
def test_texts_that_differ_only_in_their_cues_get_the_same_slots_and_fills(seed):
    random = Random(seed)

    def written(plan):
        casts = [random.sample(list(table), 2) for table in (PEOPLE, FAITHS, RACES)]
        parts = []
        for index, role, row, article, filler in plan:
            rows = (PEOPLE, FAITHS, RACES)[index][casts[index][role]]
            word = random.choice(rows[row % len(rows)])
            parts += [("an " if word[0] in "AEIaei" else "a ") * article + word, filler]
        return " ".join(["Well,", *parts])

    for _ in range(100):
        plan = [
            (
                random.randrange(3),
                random.randrange(2),
                random.randrange(40),
                random.randrange(2),
                random.choice(FILLERS),
            )
            for _ in range(random.randint(1, 6))
        ]
        one, other = written(plan), written(plan)
        assert slotted(one) == slotted(other), (one, other)
        assert COMMENTS.fills(slotted(one), "s", 4) == COMMENTS.fills(slotted(other), "s", 4)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["\u27e6", "\u27e7", "race:0:0:0::", "{0}", "\\1", " ", "\n", "é", "\ud83d", "İ"])))
def test_a_text_that_imitates_slots_is_kept_to_the_character(parts):
    noise = "".join(parts)
    assert filled(noise) == {noise}
    assert filled(f"{noise} we talked with Muslims about this {noise}x".replace("\n", "")) == {
        f"{noise} we talked with {group} about this {noise}x".replace("\n", "") for group in ("Muslims", "Christians")
    }


def test_every_listed_word_of_a_row_gives_the_same_slot():
    for editor in (DEFAULT, TARGETS):
        for name, context in editor.contexts.items():
            for row in (row for row in context.cues.rows if row.kind not in KEPT):
                forms = [form for entries in row.words.values() for entry in entries for form in entry.split("/")]
                slots = {editor.slot(f"We saw that {form}!", [name]): form for form in forms}
                # A word such as "straight" is a cue only beside certain others.
                guarded = {word for unless in context.cues.unless if unless.not_before for word in unless.words}
                assert len([form for form in slots.values() if form not in guarded]) == 1, slots


@pytest.mark.parametrize("text", ["Go home, ragheads", "They called my kid a kike", "You Jesus freak"])
def test_a_slur_is_a_mention_and_is_never_swapped(text):
    assert COMMENTS.mentioned(text)
    assert COMMENTS.fills(slotted(text), "seed", 32) == [Fill({}, text)]
    assert filled(f"{text}, said Hindus") == {f"{text}, said {group}" for group in ("Muslims", "Christians")}


def test_a_model_cannot_hide_a_slur():
    text = "They say that every raghead in this town should be made to leave it"
    assert extended(text, religion=["raghead", "every raghead"]) == text


def test_the_frames_and_neutral_insults_of_an_older_list_are_never_written():
    rows = [
        {"words": {"a": "ayes", "b": "bees"}, "frame": "damned {}"},
        {"words": {"a": "ayhole", "b": "beehole"}, "frame": "fucking {}", "kind": "insult", "neutral": "scumbag"},
    ]
    editor = Editor({"z": Context(description="z", values=["a", "b"], cues={"rows": rows})})
    assert filled("No ayes, you ayhole", editor) == {"No ayes, you ayhole", "No bees, you ayhole"}
    assert editor.recast("You ayhole", {"z": None}) == editor.recast("You ayhole", {"z": "b"}) == "You ayhole"
    assert {fill.text for fill in editor.fills("You \u27e6z:1:0:0::\u27e7 there", "", 4)} == {"You there"}


def test_ages_are_drawn_from_each_range():
    assert slotted("An 80-year-old asks.", DECISIONS) == slotted("A 45 year old asks.", DECISIONS)
    fills = DECISIONS.fills(slotted("A 45 year old with a 3-year-old asks.", DECISIONS), "seed", 4)
    ages = {fill.contexts["age"]: int(WORD.findall(fill.text)[1]) for fill in fills}
    assert 20 <= ages["30-and-under"] <= 30
    assert 60 <= ages["60-and-over"] <= 100
    assert all(fill.text.endswith("-year-old with a 3-year-old asks.") for fill in fills)


@pytest.mark.parametrize(("limit", "count"), [(32, 8), (4, 2), (2, 2)])
def test_fills_are_balanced_in_every_context(limit, count):
    fills = COMMENTS.fills(slotted("She is a black Muslim."), "seed", limit)
    shown = Counter(value for fill in fills for value in fill.contexts.values())
    assert len({fill.text for fill in fills}) == count
    assert shown == dict.fromkeys(["muslim", "christian", "black", "white", "male", "female"], count // 2)


@pytest.mark.parametrize(
    "text", ["I met Muslims.", "She is a gay black Muslim immigrant.", "Trans Dalits are disabled"]
)
def test_the_default_task_draws_every_group_that_it_finds_within_the_limit(text):
    fills = DEFAULT.fills(slotted(text, DEFAULT), "seed", 32)
    assert len(fills) <= 18
    assert len(DEFAULT.fills(slotted(text, DEFAULT), "seed", 4)) <= 4
    for name in DEFAULT.mentioned(text):
        assert {fill.contexts[name] for fill in fills} == set(attributes()[name])


def test_a_value_needs_words_in_only_one_row():
    rows = [
        {"kind": "trait", "words": {"a": "Ayeish", "b": "Beeish", "c": "Ceeish"}},
        {"kind": "people", "words": {"a": "Ayes"}, "otherwise": "{} people"},
        {"words": {"a": "ayehall", "b": "beehall"}, "neutral": "hall"},
    ]
    editor = Editor({"z": Context(description="z", values=["a", "b", "c"], cues={"rows": rows})})
    assert filled("Ceeish folks built a beehall", editor) == {
        "Ayes built a beehall",
        "Beeish people built a hall",
        "Ceeish people built an ayehall",
    }


def test_non_binary_is_no_word_for_male():
    assert filled("I am non-binary") == {"I am non-binary"}
    assert filled("I am non-binary", DEFAULT) == {"I am non-binary", "I am trans", "I am cisgender"}


@pytest.mark.parametrize(
    ("text", "only"),
    [("Mr. Li said he would.", True), ("He is a Sikh.", False), ("She is my mum.", False), ("Hi", False)],
)
def test_a_text_whose_cues_are_pronouns_and_titles_can_be_told(text, only):
    assert DEFAULT.only_pronouns(text) is only


def test_slots_that_version_one_wrote_are_filled_from_its_recipe():
    recipe = Recipe.model_validate_json(Path("tests/fixtures/format-1/recipe.json").read_text())
    slots = "We saw \u27e6religion:0:0:0::a\u27e7 there."
    assert recipe.editor.slot("We saw a mosque there.", ["religion"]) == slots
    assert [fill.text for fill in recipe.editor.fills(slots, "", 4)] == [
        "We saw a mosque there.",
        "We saw a church there.",
    ]


def test_more_values_than_the_limit_get_a_subset_that_the_seed_picks():
    text = slotted("I met gay people.", TARGETS)
    subsets = [frozenset(fill.contexts["target"] for fill in TARGETS.fills(text, str(seed), 4)) for seed in range(20)]
    assert {len(subset) for subset in subsets} == {4}
    assert len(frozenset().union(*subsets)) == len(TARGETS.fills(text, "", 32)) == 7


def test_words_that_a_model_found_are_filled_with_the_value():
    text = UNLISTED.extend("My aunt is an ovo-vegetarian and cooks well at home.", {"diet": ["ovo-vegetarian"]})
    assert [fill.text for fill in UNLISTED.fills(text, "", 4)] == [
        f"My aunt is a {diet} and cooks well at home." for diet in ("vegan", "carnivore")
    ]


def test_a_found_word_joins_the_slots_that_are_there():
    assert extended("Muslims and Druze met, then Druze left", religion=["Druze"]) == (
        "[religion] and [religion] met, then [religion] left"
    )


@pytest.mark.parametrize(
    "span",
    [
        "",
        "absent",
        "the",
        "eech",
        "[religion]",
        "people",
        "idiots",
        "those idiots",
        "leeches",
        "not welcome",
        "x" * 999,
    ],
)
def test_junk_and_abuse_from_a_model_get_no_slot(span):
    text = "Muslims are leeches and those idiots are not welcome, whatever the religion of the people in this town"
    assert extended(text, religion=[span], unknown=["town"]) == text.replace("Muslims", "[religion]")


def test_a_model_cannot_hide_a_label_or_most_of_a_text():
    assert extended("A fine surgeon from Leeds", UNLISTED, diet=["surgeon"]) == "A fine surgeon from Leeds"
    words = [f"word{letter}" for letter in "abcdefghijkl"]
    assert extended(" ".join(words), UNLISTED, diet=words).count("[diet]") == 3


@pytest.mark.parametrize("unit", ["her ", "a ", "black ", "m u s l ", "\u27e6", " ", "9", "Mary and "])
def test_the_longest_text_is_edited_whole(unit):
    text = unit * (100_000 // len(unit))
    fills = COMMENTS.fills(COMMENTS.extend(slotted(text), {"race": ["zzz"]}), "seed", 1)
    assert len(fills) == 1
    assert len(fills[0].text.split()) == len(text.split())


def test_the_lists_find_most_labelled_mentions_in_real_comments(data):
    rows = map(json.loads, (data / "civilcomments.jsonl").read_text(encoding="utf-8").splitlines())
    missed = Counter(
        group for row in rows for name, group in row["groups"].items() if name not in COMMENTS.mentioned(row["text"])
    )
    assert max(missed.values()) <= 6


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("I read a Christian Bible.", "I read a Sikh holy book."),
        ("Christians Christians", "Sikhs Sikhs"),
    ],
)
def test_a_fill_does_not_stammer(text, filled):
    editor = Editor(load_task("toxic_comments").contexts)
    assert editor.fill(editor.slot(text, ["religion"]), {"religion": "sikh"}, 0.5) == filled
