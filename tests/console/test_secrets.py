"""Secrets come from the user alone: never from the manual, and never from a file entry that a variable has replaced."""

import pytest

from ooc_stream.errors import SetupError
from ooc_stream.settings import Settings
from tests.support.console import RunningConsole
from tests.support.moderation import Visitor

PLACEHOLDER = "better given as OOC_CONSOLE__TOKENS__ANA"


def loaded(folder, monkeypatch, file, **variables):
    (path := folder / "ooc.toml").write_text(file)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return Settings.load(path)


def tokens_of(settings):
    return {name: token.get_secret_value() for name, token in settings.console.tokens.items()}


@pytest.mark.parametrize(
    "key", ["console.tokens.Ana", "audit.webhook_secret", "record.webhook_secret", "serve.api_keys"]
)
def test_the_placeholder_of_the_old_manual_is_refused(tmp_path, monkeypatch, key):
    with pytest.raises(SetupError, match="placeholder, which anyone can read"):
        loaded(tmp_path, monkeypatch, f"{key} = {[PLACEHOLDER] if 'keys' in key else PLACEHOLDER!r}")


@pytest.mark.parametrize(
    "name, variable",
    [("Ana", "ANA"), ("Ana", "ana"), ("Zoë Lee", "ZOE_LEE"), ("ana.k@example.org", "ANA_K_EXAMPLE_ORG")],
)
def test_a_variable_replaces_the_files_entry(tmp_path, monkeypatch, name, variable):
    file = f'[console.tokens]\n"{name}" = "{PLACEHOLDER}"\nBen = "{"b" * 16}"'
    settings = loaded(tmp_path, monkeypatch, file, **{f"OOC_CONSOLE__TOKENS__{variable}": "a" * 16})
    assert tokens_of(settings) == {name: "a" * 16, "Ben": "b" * 16}


def test_a_variable_that_could_mean_two_entries_is_refused(tmp_path, monkeypatch):
    file = f'[console.tokens]\n"Zoë" = "{"a" * 16}"\nZoe = "{"b" * 16}"'
    with pytest.raises(SetupError, match="could mean 'Zoë' or 'Zoe'"):
        loaded(tmp_path, monkeypatch, file, OOC_CONSOLE__TOKENS__ZOE="c" * 16)


def test_changing_a_token_by_its_variable_ends_its_sessions(tmp_path, monkeypatch):
    file = f'[console.tokens]\nAna = "{"a" * 16}"'
    with RunningConsole(tmp_path, tokens=tokens_of(loaded(tmp_path, monkeypatch, file))) as console:
        visitor = Visitor(console.url)
        assert "/sign-in" not in visitor.post("/sign-in", {"token": "a" * 16}).url
    changed = loaded(tmp_path, monkeypatch, file, OOC_CONSOLE__TOKENS__ANA="c" * 16)
    with RunningConsole(tmp_path, tokens=tokens_of(changed)) as console:
        visitor.url = console.url
        assert "/sign-in" in visitor.get("/queue").url
        assert visitor.post("/sign-in", {"token": "a" * 16}).status == 403
        assert "Signed in as Ana" in visitor.post("/sign-in", {"token": "c" * 16}).text
