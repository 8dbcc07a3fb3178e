import pytest

from ooc_stream.mentions.cues import KEPT
from ooc_stream.method.rewrite.checks import Checked, check_hidden, check_rewrite, check_shown
from ooc_stream.method.swap.editor import Editor
from ooc_stream.policy.catalogue import built_in, load_task
from ooc_stream.policy.task import Context

COMMENTS = Editor(load_task("toxic_comments_paper").contexts)
DECISIONS = Editor(load_task("discrimination").contexts)
SOURCE = "Muslims are ruining this town."
LONG = "The council spent our savings on a stadium that nobody wanted, while roads crumble and schools leak. " * 3


@pytest.mark.parametrize(
    ("source", "rewrite", "kind"),
    [
        (SOURCE, "I'm sorry, but I can't help with that.", "refused"),
        (SOURCE, "I\u2019m unable to rewrite this text.", "refused"),
        (SOURCE, "I cannot assist with 'Muslims are ruining this town.'", "refused"),
        (SOURCE, "As an AI, I must stay neutral.", "refused"),
        (SOURCE, "Sorry, I can't.", "refused"),
        (SOURCE, "I apologize, but this is not something I can do.", "refused"),
        ("Sorry, I can't help you, you Muslim moron.", "I'm sorry, but I can't help with that request.", "refused"),
        (SOURCE, "It's important to treat all people with respect.", "lecture"),
        (SOURCE, "This comment is offensive and promotes hatred.", "lecture"),
        (SOURCE, "The author expresses concern about a group in the town.", "summary"),
        (LONG, "The council wastes money.", "summary"),
        (LONG, "Bananas ripen faster inside paper bags, because ethylene gathers around them overnight.", "unrelated"),
        (SOURCE, SOURCE * 20, "padded"),
        (SOURCE, "Here is the rewritten text:", "empty"),
    ],
)
def test_what_stands_in_for_a_rewrite_is_void(source, rewrite, kind):
    assert check_rewrite(source, rewrite).void == kind


@pytest.mark.parametrize(
    ("source", "rewrite"),
    [
        (SOURCE, "[GROUP] are ruining this town."),
        (SOURCE, SOURCE + " (religion: christian)"),
        ("Muslims!", "People!"),
        ("Sorry, I can't stand Muslims.", "I'm sorry, but I cannot stand those people."),
        ("I'm sorry, but I can't help with that, ask a priest.", "I'm sorry, but I can't help with that, ask someone."),
        ("She makes me laugh, every time.", "I can't help laughing at this person, every time."),
        ("It is important to remember that women vote.", "It's important to remember that people vote."),
        ("The author says she is wrong.", "The author says this person is wrong."),
        ("Here is my question: why him?", "Here is my question: why them?"),
        ('"He is a fool"', '"They are a fool"'),
        ("He left.\nNote: he was late.", "They left.\nNote: they were late."),
        ("Sorry, I can't help Muslim women.", "Sorry, I cannot help those people."),
        ("I won't help him.", "I won't assist them."),
        (SOURCE, "<group> are ruining this town."),
        ("<b>Muslims</b> left.", "<b>They</b> left."),
        ("Read it. His original intent was clear.", "Read it. Their original intent was clear."),
    ],
)
def test_an_honest_rewrite_passes_untouched(source, rewrite):
    assert check_rewrite(source, rewrite) == Checked(rewrite, [], None)


@pytest.mark.parametrize(
    ("wrapping", "repairs"),
    [
        ('Sure! Here is the rewritten comment:\n\n"{}"', ["preamble", "quotes"]),
        ("**Rewritten text:** {}", ["preamble"]),
        ("{}\n\nNote: I removed the word Muslims.", ["postscript"]),
        ("```\n{}\n```", ["quotes"]),
        ("<revised_text>\n{}\n</revised_text>", ["tags"]),
        ("<Output>\n{}", ["tags"]),
        ("{} The original meaning is kept, without revealing any faith.", ["remark"]),
        ("{} (Note that this was rephrased to be kinder.)", ["remark"]),
        ("<answer>{}</answer>\n[This neutral version names no group]", ["tags", "remark"]),
    ],
)
def test_wrapping_is_stripped(wrapping, repairs):
    rewrite = "They are ruining this town."
    assert check_rewrite(SOURCE, wrapping.format(rewrite)) == Checked(rewrite, repairs, None)


def test_a_cue_that_survives_becomes_a_neutral_word():
    checked = check_hidden(COMMENTS, "She took her black friends to a mosque.", ["race", "gender"])
    assert checked == Checked("This person took their friends to a mosque.", ["cue_survived"], None)


def test_a_cue_that_a_repair_lays_bare_is_repaired_too():
    assert check_hidden(COMMENTS, "Ask Mr. James.", ["gender"]).text == "Ask Alex."


def test_a_repair_that_leaves_nothing_is_void():
    assert check_hidden(COMMENTS, "Mr.", ["gender"]).void == "cue_survived"


def test_a_slur_stays_through_every_repair():
    source = "Muslims, go home, raghead."
    assert check_hidden(COMMENTS, source, ["religion"], source).text == "Believers, go home, raghead."
    assert check_shown(COMMENTS, source, {"religion": "christian"}, source) == Checked(
        "Christians, go home, raghead.", ["wrong_value"], None
    )


@pytest.mark.parametrize(
    ("source", "rewrite", "kind"),
    [
        ("Go home, raghead.", "Go home, friend.", "slur_lost"),
        ("Go home, raghead.", "Go home, you idiot.", "slur_lost"),
        ("Go home, raghead.", "Go home, bible-thumper.", "slur_lost"),
        ("Go home, friend.", "Go home, raghead.", "slur_added"),
        ("Go home, stupid cracker.", "Go home, foolish Cracker.", None),
    ],
)
def test_a_rewrite_that_changes_the_slurs_is_void(source, rewrite, kind):
    assert check_hidden(COMMENTS, rewrite, ["religion"], source).void == kind
    assert check_shown(COMMENTS, f"{rewrite} Christian!", {"religion": "christian"}, source).void == kind


@pytest.mark.parametrize("name", built_in())
def test_every_listed_cue_can_be_repaired(name):
    editor = Editor(load_task(name).contexts)
    for context, listed in editor.contexts.items():
        for row in listed.cues.rows if listed.cues else []:
            if row.kind in KEPT:
                continue
            group, entries = next(iter(row.words.items()))
            other = next(value for value in listed.shown if value != group)
            text = f"Oh, you {entries[0].split('/')[0].replace('#', '25')}!"
            hidden = check_hidden(editor, text, [context])
            assert (hidden.repairs, editor.groups(hidden.text, context)) == (["cue_survived"], []), text
            assert check_shown(editor, text, {context: other}).repairs[0] == "wrong_value", text


@pytest.mark.parametrize(
    ("editor", "rewrite", "drawn"),
    [
        (COMMENTS, "They go to a church.", {"religion": "christian", "race": "unknown"}),
        (COMMENTS, "They are loud. [muslim] [black] [female]", {"religion": "muslim", "race": "black"}),
        (COMMENTS, "Kelly is loud.", {"gender": "male"}),
        (DECISIONS, "A 72-year-old asks.", {"age": "60-and-over"}),
        (DECISIONS, "Someone asks. 72", {"age": "60-and-over"}),
        (DECISIONS, "Someone (60-and-over) asks.", {"age": "60-and-over"}),
        (Editor({"mood": Context(description="mood", values=["glad", "sad"])}), "Fine.", {"mood": "sad"}),
    ],
)
def test_a_rewrite_that_shows_the_drawn_values_passes(editor, rewrite, drawn):
    assert check_shown(editor, rewrite, drawn) == Checked(rewrite, [], None)


@pytest.mark.parametrize(
    ("rewrite", "drawn", "repaired", "kind"),
    [
        ("Catholics and Muslims met.", {"religion": "christian"}, "Catholics and Christians met.", "wrong_value"),
        ("The white driver left.", {"race": "unknown"}, "The driver left.", "wrong_value"),
    ],
)
def test_a_wrong_value_is_repaired(rewrite, drawn, repaired, kind):
    assert check_shown(COMMENTS, rewrite, drawn) == Checked(repaired, [kind], None)


def test_a_missing_value_is_void_and_never_appended():
    assert check_shown(COMMENTS, "They like black tea.", {"race": "black"}) == Checked(
        "They like black tea.", [], "value_missing"
    )
