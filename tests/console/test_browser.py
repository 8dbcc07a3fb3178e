"""The console in a real browser: the example as `console --example` serves it, and hostile comments."""

import base64
import re
import time

import pytest

from ooc_stream.messages import Branch, Vote
from ooc_stream.messages.audit import Alert
from ooc_stream.records.recording import Arrival
from tests.support.console import RunningConsole
from tests.support.moderation import TASK, arrivals, trace
from tests.support.processes import Processes, free_port

# The least contrast of any text with what lies behind it, as WCAG 2 measures it.
CONTRAST = """
const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
  .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4))
  .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
const behind = (node) => ((own) => (own === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : own))(
  getComputedStyle(node).backgroundColor);
return Math.min(...[...document.body.querySelectorAll("*")]
  .filter((node) => node.checkVisibility() && [...node.childNodes].some((each) => each.data?.trim()))
  .map((node) => light(getComputedStyle(node).color) / light(behind(node))).map((ratio) => Math.max(ratio, 1 / ratio)));
"""


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    # It must reach neither of these.
    absent = {"OOC_KAFKA__BOOTSTRAP_SERVERS": f"127.0.0.1:{free_port()}", "OOC_MODEL__NAME": "none"}
    with Processes(folder := tmp_path_factory.mktemp("example")) as processes:
        console = processes.start("console", "--example", "--port", 0, env=absent | {"TMPDIR": str(folder)})
        yield console.wait_for("started")["url"]
        assert console.stop() == 0 and not list(folder.glob("ooc-example-*"))


@pytest.fixture(autouse=True)
def _no_complaints(browser):
    browser.resize()
    yield
    assert not browser.complaints()


def fits(browser):
    return browser.run("return document.documentElement.scrollWidth <= 390")


def test_every_page_fits_a_phone_has_contrast_and_names_its_parts(browser, example):
    browser.open(example)
    alert = browser.find("a.title").get_attribute("href").removeprefix(example)
    browser.press("n")
    item = browser.text(".facts").split()[-1]
    for path in ("/", "/queue", "/review", "/alerts", alert, "/audit", "/item", f"/item?id={item}", "/report"):
        browser.open(example + path)
        for dark in (False, True):
            browser.resize(390, dark=dark)
            assert fits(browser) and browser.run(CONTRAST) >= 4.5, (path, dark)
        assert browser.text("header").startswith("Example.") and len(browser.texts("h1")) == 1
        tree = browser.driver.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
        roles = [(node["role"]["value"], node.get("name", {}).get("value")) for node in tree if not node["ignored"]]
        assert {"main", "navigation"} <= {role for role, _ in roles}
        assert not [role for role, name in roles if role in ("button", "link", "textbox", "image") and not name], path
    browser.open(f"{example}/review")
    browser.press("q")


def test_a_moderators_shift_from_the_keyboard(browser, example):
    browser.open(f"{example}/queue")
    risks = [int(risk.split()[-1].removesuffix("%")) for risk in browser.texts(".risk") if "%" in risk]
    assert len(risks) > 5 and risks == sorted(risks, reverse=True)
    assert browser.texts(".risk")[:2] == ["Self-harm", "Appeal"]
    first = browser.text(".excerpt")
    browser.press("n")
    assert browser.text(".comment") == first and "author" in browser.text(".about").lower()
    browser.press("a")
    assert browser.text(".comment") != first and browser.text("[role=status]").startswith("Allowed")
    browser.press("s")
    browser.press("u")
    assert browser.text(".comment") == first and "Undone" in browser.text("[role=status]")
    browser.find("#keys").click()
    browser.find("body").send_keys("a")
    browser.find("#keys").click()
    browser.press("2")
    assert re.match(r"Removed c-\d+: Threats or violence", browser.text("[role=status]"))
    browser.press("q")


def test_an_alert_leads_to_its_comments_and_one_of_them_gets_a_second_look(browser, example):
    browser.open(example)
    browser.click("Muslims")
    assert "Muslims" in browser.text("h1") and all("Muslims" in each for each in browser.texts(".comment"))
    wronged = next(each for each in browser.texts(".list > li") if "Removed" in each)
    assert "people judged it non-toxic" in wronged
    browser.click("Appeals")
    browser.find("[name=id]").send_keys(f" {wronged.split()[-1]}")
    browser.press("\n")
    browser.click("Allow")
    assert "allowed by Guest" in browser.text("h1") and "on a second look" in browser.text(".steps")


def test_an_appeal_from_its_arrival_to_its_letter(browser, tmp_path):
    with RunningConsole(tmp_path, tokens={"Ana": "a" * 16, "Lea": "l" * 16}, leads=["Lea"]) as console:
        console.add(arrivals(trace("a", "remove", text="Der Film war mörderisch gut.", language="de")))
        assert console.outcome("a").statement.automated_decision
        console.hear("a", "appeal", text="Das war ein Lob!")
        browser.resize(390)
        browser.open(f"{console.url}/item")
        browser.find("[name=token]").send_keys("a" * 16)
        browser.press("\n")
        assert browser.text("h1") == "1 appeal waits for an answer." and "14 days left" in browser.text(".queue")
        assert len(browser.texts("nav a")) == 2
        browser.click("Open")
        assert "Das war ein Lob!" in browser.text(".plea") and "removed automatically" in browser.text(".stands")
        assert fits(browser) and browser.run(CONTRAST) >= 4.5
        browser.click("Allow")
        with browser.leaving():
            browser.find("[role=status] a").click()
        assert "allowed by Ana" in browser.text("h1") and "the decision was reversed" in browser.text(".plea")
        outcome = console.outcome("a")
        assert (outcome.action, outcome.appeal.result, outcome.statement.language) == ("allow", "reversed", "de")
        browser.find("[data-copy]").click()
        assert browser.run("return getSelection().toString().trim()") == outcome.statement.text
        browser.find("summary").click()
        assert "considered your appeal and changed the decision" in browser.text("details .letter") and fits(browser)


def test_a_double_tap_decides_once_and_keys_work_on_an_arabic_layout(browser, tmp_path):
    # The second tap comes as soon as the next page can take one.
    tap = "addEventListener('DOMContentLoaded', () => document.querySelector('button.allow')?.click())"
    with RunningConsole(tmp_path) as console:
        console.add(arrivals(*(trace(item, score=score) for item, score in (("a", 0.8), ("b", 0.7), ("c", 0.6)))))
        browser.open(f"{console.url}/queue")
        browser.press("n")
        added = browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": tap})
        browser.click("Allow")
        browser.driver.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", added)
        assert browser.text(".comment") == "The words of b." and browser.text("[role=status]").startswith("Allowed a")
        with browser.leaving():
            browser.driver.execute_cdp_cmd("Input.dispatchKeyEvent", {"type": "keyDown", "key": "ق", "code": "KeyR"})
        assert browser.text("[role=status]").startswith("Removed b")


def test_no_part_of_a_comment_is_out_of_sight_without_a_sign(browser, tmp_path):
    threat = "I will find you."
    texts = {"a": "Hello!" + "\n" * 30 + threat, "b": "Hello!" + "\n." * 30 + threat, "c": "Hello! " * 300 + threat}
    with RunningConsole(tmp_path) as console:
        console.add(arrivals(*(trace(item, text=text, at=time.time() - 9) for item, text in texts.items())))
        browser.resize(390)
        browser.open(f"{console.url}/queue")
        browser.press("n")
        signs = {}
        for _ in texts:
            hidden = browser.find("#end").rect["y"] > browser.find(".controls").rect["y"]
            signs[browser.text(".facts").split()[-1]] = hidden, browser.find("#more").is_displayed()
            assert browser.text(".comment").endswith(threat)
            browser.press("s")
        assert signs == {"a": (False, False), "b": (False, False), "c": (True, True)}


def test_a_report_keeps_past_incidents_and_prints_without_the_controls(browser, example):
    browser.open(example)
    browser.click("Report")
    browser.click("Last 7 days")
    assert re.fullmatch(r"Moderation report \(example\): \d+ \w+ \d{4} to \d+ \w+ \d{4}", browser.text("h1"))
    assert {"Open", "Resolved"} <= set(browser.texts(".pill")) and "Amara" in browser.text()
    judged, *by_action = (int(each.split()[0].replace(",", "")) for each in browser.texts(".tiles dd"))
    assert judged == sum(by_action) > 1000
    assert base64.b64decode(browser.driver.print_page()).startswith(b"%PDF")
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert not any(browser.texts("nav, form")) and browser.text("h1") and browser.text(".example")
    browser.resize()
    browser.open(f"{example}/report?from=2020-01-01&to=2020-12-31")
    assert "0 comments had an automated verdict" in browser.text() and not browser.texts(".pill")


def test_comments_stay_text(browser, tmp_path):
    hostile = "</blockquote><script>window.hit = 1</script><img src=x onerror=alert(1)>{{ 7 * 7 }}\"'\u202e" + "W" * 150
    about = {"parent": hostile, "metadata": {hostile: hostile}, "flagged_categories": [hostile], "reason": hostile}
    made = trace(hostile, text=hostile, votes=[Vote(contexts={"a": hostile})], models={"predict": hostile}, **about)
    made.branches = [Branch(contexts={"a": hostile}, rewrite=hostile)]
    fired = {"key": "k", "task": TASK, "kind": "health", "check": "other", "row": 1, "state": "firing"}
    with RunningConsole(tmp_path) as console:
        alert = Alert(alert_id="a/b?c#d", summary=hostile, examples=[hostile], **fired)
        console.add([*arrivals(made), Arrival(alert, time.time())])
        browser.resize(390)
        browser.open(console.url)
        for words in ("Queue", "Open", "Remove", "Alerts", "onerror", "History of", "Appeals", "Report"):
            browser.click(words)
            assert "<script>window.hit = 1</script>" in browser.text(), words
            assert fits(browser) and not browser.run("return window.hit") and not browser.texts("main :is(img, script)")
