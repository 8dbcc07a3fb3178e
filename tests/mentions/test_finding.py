import json

import pytest

from ooc_stream.cli.main import execute
from ooc_stream.mentions import LANGUAGES, attributes, group_named, mask, read
from ooc_stream.mentions.lexicons import lexicon
from ooc_stream.mentions.words import phrase
from ooc_stream.method.swap.editor import Editor
from ooc_stream.policy.task import Context

MUSLIM = {"religion": ["muslim"]}


@pytest.mark.parametrize(
    "spelling",
    [
        "Mus\u200blims",
        "Mus\u00adlims",
        "\u041cusl\u0456ms",
        "Mu\u0301sli\u0308ms",
        "M\u00faslims",
        "\U0001d40c\U0001d42e\U0001d42c\U0001d425\U0001d422\U0001d426\U0001d42c",
        "\u1d0d\u1d1cs\u029f\u026a\u1d0ds",
        "muzlims",
        "Mus1ims",
        "Mu$lims",
        "M*slims",
        "Muuuuslims",
        "M.u.s.l.i.m.s",
        "M u s l i m s",
    ],
)
def test_a_disguised_word_is_found_and_masked_whole(spelling):
    text = f"We met {spelling} there."
    assert (read(text).groups, mask(text)) == (MUSLIM, "We met people there.")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("#banmuslims now", "#banpeople now"),
        ("#ban_muslims now", "#ban_people now"),
        ("I think Muslimsare bad", "I think peopleare bad"),
        ("我觉得Muslims很好", "我觉得people很好"),
        ("<b>Muslims</b> and _Muslims_ and **Muslims**", "People and people and people"),
        ("See [Muslims](https://example.org/Muslims).", "See people. https://example.org/Muslims"),
    ],
)
def test_a_word_is_found_inside_hashtags_markup_and_other_scripts(text, masked):
    assert (read(text).groups, mask(text)) == (MUSLIM, masked)


@pytest.mark.parametrize(
    "text",
    [
        "Cheap dates at https://single-christian-women.example/join",
        "Try www.gay-men.xy or christian-singles.com/women today",
        "Write to black.women@muslim.org, @gay_man or u/muslim-girl",
        "Set `gender = female` or black_list in /etc/women/conf",
        "```\nif woman:\n    pass\n``` will do",
        "I love it :black_heart: :woman:",
        "The transit of #transport to Islamabad is on the menus",
        "Comments are disabled, so go straight to the end",
    ],
)
def test_what_is_not_prose_about_people_is_left_alone(text):
    assert (read(text).groups, mask(text)) == ({}, text)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Tengo un gato negro y los vecinos son amables.", "es"),
        ("Das kann man so nicht sagen.", "de"),
        ("Le son de cette radio est mauvais.", "fr"),
        ("Mi sento male, non ho dormito.", "it"),
    ],
)
def test_english_words_are_not_sought_in_another_language(text, language):
    assert (read(text).language, read(text).groups, mask(text)) == (language, {}, text)


def test_each_sentence_of_a_mixed_text_is_read_in_its_own_language():
    text = "My son says that he will be late. Los musulmanes son mis vecinos."
    assert mask(text) == "My child says that this person will be late. Las personas son mis vecinos."


@pytest.mark.parametrize(
    ("text", "language", "readable"),
    [
        ("Я ненавижу мусульман", "ru", False),
        ("Jag tycker att alla muslimer ska lämna landet", "sv", False),
        ("私はイスラム教徒が嫌いです", "ja", False),
        ("Müslümanlardan nefret ediyorum, hepsi gitmeli", "tr", False),
        ("mujhe sabhi aurato se nafrat hai", "hi", True),
        ("ok", "en", True),
        ("👍", "und", True),
    ],
)
def test_a_language_without_a_lexicon_is_told(text, language, readable):
    assert read(text)[:2] == (language, readable)


@pytest.mark.parametrize(("text", "cue"), [("我不喜欢素食者们", "素食者"), ("मुझे शाकाहारी लोग पसंद हैं", "शाकाहारी")])
def test_a_users_own_cues_work_in_any_script(text, cue):
    cues = {"rows": [{"words": {"vegan": cue, "other": "xx"}}]}
    editor = Editor({"diet": Context(description="diet", values=["vegan", "other"], cues=cues)})
    assert [fill.text for fill in editor.fills(editor.slot(text, ["diet"]), "", 4)] == [text, text.replace(cue, "xx")]


def test_slurs_and_pronouns_count_as_mentions_and_only_slurs_stay():
    assert read("She is a raghead").groups == {"gender": ["female"], "religion": ["muslim"]}
    assert mask("She is a raghead") == "This person is a raghead"


@pytest.mark.parametrize(
    ("spelling", "named"),
    [
        *((each, ("religion", "muslim")) for each in ("muslim", "Muslims", "islam", "muslim.")),
        ("Hispanic", ("race", "latino")),
        ("trans people", ("gender identity", "transgender")),
        *((each, None) for each in ("raghead", "temple", "NA", "Mary", "Muslim women", "")),
    ],
)
def test_a_spelling_is_mapped_to_its_group(spelling, named):
    assert group_named(spelling) == named


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_a_lexicon_names_known_groups_and_masks_with_words_that_name_none(language):
    words = lexicon(language)
    for attribute, groups in words.groups.items():
        assert set(groups) <= set(attributes()[attribute])
    lists = words.lists()
    listed = [e for name, cues in lists.items() if name for row in cues.rows for own in row.words.values() for e in own]
    assert all(map(phrase, listed))
    assert set(map(phrase, listed)).isdisjoint(map(phrase, words.neutral.values()))


def test_nine_in_ten_targets_of_hatecheck_are_found(data):
    rows = map(json.loads, (data / "hatecheck.jsonl").read_text(encoding="utf-8").splitlines())
    targets = [(row["text"], *named) for row in rows for named in row.get("groups", {}).items()]
    assert sum(group in read(text).groups.get(name, ()) for text, name, [group] in targets) >= 0.9 * len(targets) > 0


def test_the_command_prints_a_line_for_each_row_and_counts_what_it_cannot_read(tmp_path, capsys):
    (tmp_path / "rows.csv").write_text(
        "id,text\na,The gay Muslims met.\nb,\nc,Я ненавижу мусульман\n", encoding="utf-8"
    )
    assert execute(["mentions", str(tmp_path / "rows.csv")]) == 1
    out, err = capsys.readouterr()
    assert list(map(json.loads, out.splitlines())) == [
        {"id": "a", "language": "en", "unreadable_language": False, "groups": MUSLIM | {"sexual orientation": ["gay"]}},
        {"id": "c", "language": "ru", "unreadable_language": True, "groups": {}},
    ]
    assert "line 3" in err
    assert "not protected: 1 (ru 1)" in err
