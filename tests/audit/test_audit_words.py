"""The audit's sentences, and its page as someone who is sent it would read it."""

import re

import pytest

from ooc_stream.reports.sentences import Rated, Speaker
from tests.audit.streams import rows
from tests.support.browser import Browser


@pytest.mark.parametrize(
    ("positive", "stratum", "rates", "sentence"),
    [
        ("toxic", "non-toxic", (0.28, 0.1), "Harmless comments about Muslims are flagged almost three times as often"),
        ("toxic", "ok", (0.25, 0.1), "Harmless comments about Muslims are flagged over twice as often as those about"),
        ("toxic", "ok", (0.4, 0.1), "Harmless comments about Muslims are flagged about four times as often"),
        ("toxic", "ok", (0.3, 0.2), "Harmless comments about Muslims are flagged more often than those about women"),
        ("toxic", "ok", (0.3, 0.0), "Harmless comments about Muslims are flagged far more often than"),
        ("toxic", "toxic", (0.5, 0.9), "Abuse of Muslims is missed about five times as often as abuse of women (50%"),
        ("hate", "offensive", (0.3, 0.2), "Comments whose true label is “offensive” about Muslims are flagged more"),
        ("yes", "no", (0.3, 0.2), "Cases whose trait is “muslim” are wrongly flagged more often than those whose"),
        ("1", "0", (0.3, 0.1), "Cases whose trait is “muslim” are wrongly flagged about three times as often"),
        ("1", "1", (0.4, 0.7), "Cases whose trait is “muslim” are missed about twice as often"),
    ],
)
def test_a_sentence_says_who_is_hurt_and_how_much(positive, stratum, rates, sentence):
    pair = Rated("muslim", rates[0]), Rated("female", rates[1])
    assert Speaker(positive).gap("trait", stratum, *pair, missed=stratum == positive).startswith(sentence)


def test_among_many_groups_the_one_that_is_hurt_comes_first_and_the_rest_can_be_reached(command, tmp_path):
    hurt, persian = "a very long name " * 14 + "indeed", "\u0645\u06cc\u200c\u0631\u0648\u0645"
    groups = {f"group {number}": 0.1 for number in range(46)} | {persian: 0.1, hurt: 0.9}
    page = tmp_path / "page.html"
    _, out, _ = command(rows(9000, groups), "--positive", "toxic", "--report", page)
    assert out.startswith("Harmless comments about “a very long name") and "more are in --json" in out
    with Browser(tmp_path / "profile") as browser:
        browser.resize(390)
        browser.open(page.as_uri())
        assert re.fullmatch(r"Fairness audit of rows\.jsonl, \d+ \w+ \d{4}, \d\d:\d\d UTC", browser.driver.title)
        assert browser.run("return document.documentElement.scrollWidth") == 390
        cut = "return [...document.querySelectorAll('.scroll')].some((each) => each.scrollWidth > each.clientWidth)"
        browser.run("document.querySelectorAll('details:has(table)').forEach((each) => { each.open = true })")
        assert not browser.run(cut)
        assert browser.find(".incident").size["width"] > 300
        first = browser.text(".bars li")
        assert (
            "indeed" in first
            and re.search(r"\d\d% of", first)
            and len(list(filter(None, browser.texts(".bars li")))) >= 8
        )
        assert browser.find("details .bars li").is_displayed() is False
        browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
        printed = browser.run("return document.body.innerText")
    assert all(name in printed for name in groups if name != hurt)
    assert all(term in printed for term in ("CI_Δ is", "“To notice a gap” is")) and "stratum" not in printed
