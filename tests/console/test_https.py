"""Sign-in from a real browser through a real nginx, set up as the manual says."""

import re

import pytest

from tests.support.console import RunningConsole
from tests.support.moderation import arrivals, trace
from tests.support.nginx import https_proxy
from tests.support.processes import ROOT, eventually, free_port


def site(console, more=""):
    [block] = re.findall(r"^```nginx\n(.*?)^```", (ROOT / "docs/console.md").read_text(), re.S | re.M)
    return block.replace("http://127.0.0.1:8400;", f"{console.url}; {more}")


@pytest.fixture
def port(browser):
    browser.resize()
    yield free_port()
    browser.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
    browser.complaints()


def test_a_token_signs_in_over_https_and_its_cookie_never_travels_without(browser, port, tmp_path):
    url = f"https://localhost:{port}"
    with RunningConsole(tmp_path, url=url, tokens={"Ana": "a" * 16}) as console:
        console.add(arrivals(trace("a")))
        with https_proxy(tmp_path, port, site(console)):
            browser.open(f"{url}/queue")
            browser.find("[name=token]").send_keys("a" * 16)
            browser.press("\n")
            cookie = browser.driver.get_cookie("ooc_console")
            assert browser.driver.current_url == f"{url}/queue" and cookie["secure"] and cookie["httpOnly"]
            browser.press("n")
            browser.press("a")
            assert browser.text("[role=status]").startswith("Allowed a") and not browser.complaints()


def test_a_proxy_names_the_moderator_and_the_end_of_its_session_is_told(browser, port, tmp_path):
    url = f"https://localhost:{port}"
    # As oauth2-proxy does, it sends a visitor without its cookie to another site.
    gate = f"""
        if ($cookie__oauth2_proxy_0 = "") {{ return 302 https://127.0.0.1:{port}/favicon.ico; }}
        proxy_set_header X-Forwarded-User ana@example.org;
    """
    with RunningConsole(tmp_path, url=url, proxy_header="X-Forwarded-User") as console:
        console.add(arrivals(trace("a")))
        with https_proxy(tmp_path, port, site(console, gate)):
            for part in range(4):
                cookie = {"name": f"_oauth2_proxy_{part}", "value": "e" * 4000, "url": url}
                browser.driver.execute_cdp_cmd("Network.setCookie", cookie)
            browser.open(f"{url}/queue")
            browser.press("n")
            assert "ana@example.org" in browser.text(".who") and browser.text(".comment") == "The words of a."
            browser.driver.delete_cookie("_oauth2_proxy_0")
            browser.find("button.allow").click()
            eventually(lambda: "nothing was saved" in browser.text(), what="the notice")
