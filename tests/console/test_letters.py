"""What a letter says, in which language, and what a team can change of it."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import product

import pytest

from ooc_stream.errors import SetupError
from ooc_stream.messages import Vote
from ooc_stream.settings import Settings
from ooc_stream.settings.letters import LetterSettings
from ooc_stream.standing.facts import Appealed, Decided, Judged
from ooc_stream.standing.fold import fold
from ooc_stream.standing.letters import Letters
from ooc_stream.standing.letters.account import Account
from ooc_stream.standing.letters.book import BLANK, read_sentences
from tests.support.moderation import trace

LANGUAGES = ["ar", "de", "en", "es", "fr", "hi", "it", "nl", "pl", "pt", "zh"]
MARCH_1, MARCH_3, JUNE_1 = (datetime(2026, *day, 12, tzinfo=UTC).timestamp() for day in ((3, 1), (3, 3), (6, 1)))
REMOVED = Account(
    id="c/1 2",
    language="en",
    written_at=MARCH_1,
    action="remove",
    decided_at=MARCH_3,
    by="model",
    model_action="remove",
    categories=["toxic", "threat"],
    appeal_until=JUNE_1,
)
OWN = {
    "rules_url": "https://forum.example/rules",
    "appeal_url": "https://forum.example/appeal?comment={id}",
    "rules": {
        "peace": {
            "name": {"en": "No threats", "de": "Keine Drohungen"},
            "url": "https://forum.example/rules#peace",
            "categories": ["threat"],
        },
        "topic": {"name": "Stay on {topic}"},
    },
}


def write(table=OWN, **facts):
    return Letters(LetterSettings.checked(table, "the test")).write(replace(REMOVED, **facts))


def test_a_removal_gives_the_rule_its_link_the_machines_part_and_the_way_to_appeal():
    statement = write()
    for words in ("remove your comment of 1 March 2026", "The reason: No threats.", "No person took part", "court"):
        assert words in statement.text
    assert "\nhttps://forum.example/rules#peace\n" in statement.text and "until 1 June 2026" in statement.text
    assert (statement.rule, statement.automated_detection, statement.automated_decision) == ("peace", True, True)
    assert statement.appeal_url == "https://forum.example/appeal?comment=c%2F1%202"
    assert f"\n{statement.appeal_url}\n" in statement.text


def test_a_moderators_removal_cites_the_moderators_rule_and_never_the_models():
    given = write(by="person", rule="topic", model_action="allow", reported=True, replaces="allow")
    assert "Stay on {topic}" in given.text and "On 3 March 2026 a moderator" in given.text
    assert {"reported", "machine_passed", "replaces_allowance"} < set(given.says)
    assert (given.automated_detection, given.automated_decision, given.rule_url) == (False, False, OWN["rules_url"])
    for rule in (None, "dropped"):
        assert write(by="person", rule=rule).rule is None and "reason" not in write(by="person", rule=rule).text
    assert write(by="person", rule="spam").rule_name == "Spam"


def test_a_removal_for_lack_of_time_finds_no_fault():
    statement = write(by="deadline", model_action="review")
    assert "Nobody has found that it breaks our rules" in statement.text and "possible case" in statement.text
    assert statement.rule is None and statement.automated_decision


def test_someone_who_may_need_help_is_offered_it_and_accused_of_nothing():
    for facts in ({"action": "review"}, {"action": "allow", "by": "person"}):
        text = write(model_action="review", reason="self_harm", categories=["self_harm", "threat"], **facts).text
        assert "helpline" in text and "threats" not in text and "whether it breaks" not in text


def test_an_appeal_is_answered_and_not_offered_again():
    won = write(action="allow", by="person", appeal="reversed", replaces="remove")
    assert "can stay" in won.text and "We are sorry" in won.text and "changed the decision" in won.text
    for appeal in ("open", "upheld"):
        assert write(appeal=appeal).appeal_url is None and "can appeal" not in write(appeal=appeal).text
    assert write(appeal="expired").appeal_url


def judged(at, action, text="Words", **verdict):
    return Judged(str(at), at, action, trace("a", action, text=text, **verdict).verdict)


def about(*facts, step=-1):
    steps = fold(facts)
    return Letters(LetterSettings()).about(steps[step], "a", None, steps)


def test_a_rejudgement_changes_neither_the_comments_date_nor_how_a_person_came_to_decide():
    facts = judged(MARCH_1, "review"), Decided("d", MARCH_3, "remove", "Ana"), judged(JUNE_1, "allow")
    assert about(*facts) == about(*facts[:2]) and about(*facts).automated_detection
    assert "Ana" not in about(*facts).text and "June" not in about(facts[0], facts[2]).text


def test_a_removal_is_still_explained_after_an_edit():
    facts = judged(MARCH_1, "allow"), Decided("d", MARCH_3, "remove", "Ana"), judged(JUNE_1, "allow", "Words ")
    assert about(*facts, step=1).says[:2] == ["removed", "earlier_text"]
    assert about(*facts).says == ["undecided", "waiting", "machine_passed", "held_edit"]


def test_a_comment_that_only_the_site_has_seen_gets_no_date_and_no_machine():
    for action, opening in (("remove", "removed_undated"), ("allow", "allowed_undated")):
        statement = about(Decided("d", MARCH_3, action, None, on_site=True))
        assert statement.says[0] == opening and "automated" not in statement.text


def test_an_appeal_from_before_any_decision_does_not_use_up_the_right_to_one():
    says = about(judged(1, "review"), Appealed("p", 2, JUNE_1), Decided("d", 3, "remove", "Ana")).says
    assert "appeal_reply" in says and "appeal_upheld" not in says


def test_other_groups_are_said_to_have_been_tried_only_if_they_were():
    def tried(*actions, contexts=(("religion", "sikh"),)):
        votes = [Vote(contexts=dict(contexts), prediction="toxic", action=action) for action in actions]
        return about(judged(MARCH_1, "remove", votes=votes, baseline="toxic", baseline_action="remove"))

    assert "same answer" in tried("remove", "remove").text and "sikh" not in tried("remove").text
    assert not any(
        "same answer" in each.text for each in (tried("remove", "allow"), tried(), tried("remove", contexts=()))
    )


def test_the_letter_is_in_the_comments_language_or_else_the_teams():
    assert "Keine Drohungen" in write(language="de").text and "vom 01.03.2026" in write(language="de").text
    assert "No threats" in write(language="fr").text and write(language="zh-Hant").language == "zh"
    assert [write({"language": "nl"}, language=each).language for each in (None, "und", "sv")] == ["nl"] * 3
    assert write({}, language="es").rule_name == "Amenazas o violencia"


def test_every_language_has_every_sentence_and_every_sentence_has_a_use():
    book, letters, used = read_sentences(LetterSettings()), Letters(LetterSettings.checked(OWN, "the test")), set()
    assert sorted(book) == LANGUAGES
    for own in book.values():
        assert {key: BLANK.findall(each) for key, each in own.items()} == {
            key: BLANK.findall(each) for key, each in book["en"].items()
        }
    choices = {
        "action": ["allow", "review", "remove"],
        "by": ["model", "person", "deadline", "edit"],
        "model_action": ["allow", "review", "remove", None],
        "reason": [None, "contested", "self_harm"],
        "appeal": [None, "open", "upheld", "reversed", "expired"],
    }
    for number, values in enumerate(product(*choices.values())):
        flags = dict.fromkeys(("reported", "edited_since", "same_for_all_groups"), number % 2 == 0)
        account = replace(REMOVED, replaces=["allow", "remove"][number % 2], **dict(zip(choices, values, strict=True)))
        statement = letters.write(replace(account, **flags), LANGUAGES[number % len(LANGUAGES)])
        assert "{" not in statement.text and "1970" not in statement.text
        used.update(statement.says)
    assert {key for key in book["en"] if not key.startswith("reason_")} - used == {
        "date", "appeal_reply", "removed_undated", "allowed_undated"
    }  # fmt: skip
    assert "appeal_reply" in write({}).says


def test_a_team_changes_or_drops_a_sentence_in_a_folder_beside_its_configuration(tmp_path):
    (tmp_path / "letters").mkdir()
    (tmp_path / "letters" / "de.toml").write_text('removed = "Dein Beitrag vom {date} ist weg."\nredress = ""')
    (tmp_path / "ooc.toml").write_text('[letters]\ntemplates = "letters"')
    statement = Letters(Settings.load(tmp_path / "ooc.toml").letters).write(REMOVED, "de")
    assert statement.text.startswith("Dein Beitrag vom 01.03.2026 ist weg. Die") and "redress" not in statement.says
    assert "Gericht" in write({}, language="de").text


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("en.toml", 'remove = "Gone."', "did you mean 'removed'"),
        ("en.toml", 'removed = "Gone, says {moderator}."', "cannot fill in {moderator}"),
        ("en.toml", "removed = 3", "words in quotes"),
        ("sv.toml", 'removed = "Borta."', "it lacks date, removed_undated"),
        ("english.toml", "", "ISO 639"),
        ("en.txt", "", "no folder with a file like en.toml"),
    ],
)
def test_a_wrong_template_is_refused_at_the_start(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(SetupError, match=cause):
        Letters(LetterSettings(templates=tmp_path))
