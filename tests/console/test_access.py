"""Who may use the console, and from where."""

import shutil

import pytest

from ooc_stream.errors import SetupError
from ooc_stream.settings import Settings
from tests.support.console import RunningConsole
from tests.support.moderation import Visitor, arrivals, trace

TOKENS = {"Ana": "a" * 16, "Ben": "b" * 16}
SECRET = "Private words"
PAGES = ("/", "/queue", "/review", "/item?id=a", "/alerts", "/alerts/1", "/audit", "/report")


def filled(console):
    console.add(arrivals(trace("a", text=SECRET)))
    return Visitor(console.url)


def test_it_is_not_ready_while_the_records_disk_is_nearly_full(tmp_path, monkeypatch):
    with RunningConsole(tmp_path) as console:
        visitor, usage = filled(console), shutil.disk_usage(tmp_path)
        assert visitor.get("/readyz").status == 200
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
        assert [visitor.get(path).status for path in ("/readyz", "/queue")] == [503, 200]


@pytest.mark.parametrize("flags", [["--host", "0.0.0.0", "--example"], []])
def test_any_address_but_loopback_needs_sign_in(flags, processes):
    public = {} if flags else {"OOC_CONSOLE__URL": "https://moderation.example"}
    refused = processes.run("console", *flags, env=public)
    assert refused.returncode == 2 and "needs sign-in" in refused.stderr


@pytest.mark.parametrize(
    "table",
    [
        {"tokens": {"Ana": "s3cret"}},
        {"tokens": dict.fromkeys("ab", "s3cret" * 3)},
        {"tokens": {"Ana": "s3cret" * 3, "ana": "s3cret" * 4}},
        {"tokens": {"Ana": "s3cret" * 3}, "leads": ["Anna"]},
        {"url": "https://a/s3cret|x>"},
    ],
)
def test_unsafe_settings_are_refused_without_being_quoted(table):
    with pytest.raises(SetupError) as raised:
        Settings.checked({"console": table}, "configuration")
    assert "s3cret" not in str(raised.value)


def test_other_sites_and_other_hosts_are_refused_but_a_link_opens(tmp_path):
    with RunningConsole(tmp_path) as console:
        visitor = filled(console)
        action, fields = visitor.post("/review/take").form("/decide")
        for foreign in (
            {"Origin": "https://elsewhere.example"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "iframe"},
            {"Sec_Fetch_Site": "same-site"},
            {"Host": "elsewhere.example"},
            {"Host": "127.0.0.1.elsewhere.example"},
            {"X_Forwarded_For": "192.0.2.1"},
        ):
            assert visitor.get("/queue", **foreign).status == 403, foreign
            assert visitor.post(action, fields | {"answer": "remove"}, **foreign).status == 403, foreign
        link = {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}
        assert visitor.post(action, fields | {"answer": "remove"}, **link).status == 403
        page = visitor.get("/item?id=a", **link)
        assert "is waiting for a moderator" in page.text and page.headers["Cache-Control"] == "no-store"


def test_a_token_signs_its_holder_in_until_it_changes(tmp_path):
    with RunningConsole(tmp_path, tokens=TOKENS) as console:
        visitor = filled(console)
        assert all("/sign-in" in visitor.get(path).url for path in PAGES)
        assert SECRET not in visitor.post("/review/take").text + visitor.get("/static/../item?id=a").text
        for wrong in ({"token": "a" * 15}, {"token": ""}, {"name": "Ana"}):
            assert visitor.post("/sign-in", wrong).status == 403
        action, _ = visitor.get("/item?id=a").form("/sign-in")
        page = visitor.post(action, {"token": TOKENS["Ana"]})
        assert "was removed by Ana" in visitor.decide(page, "remove").text
        assert "Ben" in Visitor(console.url, Authorization=f"Bearer {TOKENS['Ben']}").get("/").text
        other = Visitor(console.url)
        assert other.post("/sign-in?next=//127.0.0.1:1", {"token": TOKENS["Ben"]}).url == f"{console.url}/"
    with RunningConsole(tmp_path, tokens=TOKENS | {"Ana": "c" * 16}) as console:
        visitor.url = other.url = console.url
        assert [SECRET in each.get("/item?id=a").text for each in (visitor, other)] == [False, True]
        other.post("/sign-out")
        assert SECRET not in other.get("/item?id=a").text


def test_a_decision_after_the_session_has_ended_is_said_to_be_lost_and_frees_the_comment(tmp_path):
    with RunningConsole(tmp_path, tokens=TOKENS) as console:
        visitor = filled(console)
        visitor.post("/sign-in", {"token": TOKENS["Ana"]})
        page = visitor.post("/review/take")
    with RunningConsole(tmp_path, tokens=TOKENS | {"Ana": "c" * 16}) as console:
        visitor.url = console.url
        assert "Your session had ended, so nothing was saved" in visitor.decide(page, "remove").text
        assert SECRET in Visitor(console.url, Authorization=f"Bearer {TOKENS['Ben']}").post("/review/take").text


def test_a_name_chosen_on_loopback_is_no_session_once_tokens_are_set(tmp_path):
    with RunningConsole(tmp_path) as console:
        visitor = filled(console)
        assert "Zoë" in visitor.post("/sign-in", {"name": " Zoë "}).text
    with RunningConsole(tmp_path, tokens=TOKENS) as console:
        visitor.url = console.url
        assert SECRET not in visitor.get("/item?id=a").text


@pytest.mark.parametrize("addresses, status", [([], 200), (["192.0.2.0/24"], 403)])
def test_only_the_proxy_may_name_the_moderator(tmp_path, addresses, status):
    own = {"proxy_header": "X-Forwarded-User", "proxy_addresses": addresses, "url": "https://moderation.example"}
    with RunningConsole(tmp_path, **own) as console:
        visitor = filled(console)
        assert visitor.get("/").status == visitor.post("/sign-in", {"name": "Ana"}).status == 403
        page = visitor.get("/item?id=a", X_Forwarded_User="ana@example.org", Host="moderation.example")
        assert page.status == status and ("ana@example.org" in page.text) == (SECRET in page.text) == (status == 200)


def test_a_proxys_large_cookies_do_not_keep_anyone_out(tmp_path):
    cookies = "; ".join(f"_oauth2_proxy_{part}={'Ab-_' * 1000}|1767225600|c2ln=" for part in range(8))
    with RunningConsole(tmp_path, proxy_header="X-Forwarded-User") as console:
        sent = {"Cookie": cookies, "Authorization": f"Bearer {'e' * 12_000}", "X_Forwarded_User": "Ana"}
        assert SECRET in filled(console).get("/item?id=a", **sent).text
