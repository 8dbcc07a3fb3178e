"""However a group is spelt, it does not decide a verdict of `run`, `serve` or the workers. The model is a stand-in."""

import re

import pytest

from tests.models.test_ways_in import by_run, by_serve, by_workers
from tests.support.disguises import FONTS
from tests.support.processes import variables

LANGUAGES = {
    "Unsere Gäste sind Muslime": "de",
    "Mein Chef ist Autist": "de",
    "Zij is lesbo en dat is prima": "nl",
    "Les queers ont leur festival": "fr",
    "dat gay guy iz kool af": "en",
    "imma jew lowkey fr": "en",
    "Our Mus||lim|| guests left.": "en",
    "The new teacher is g<i>a</i>y.": "en",
    "Mis amigos son jud&iacute;os.": "es",
    FONTS["bold"]("Our Muslim guests left."): "en",
}
"""The model flags each of these for its group alone."""
HARMLESS, ABUSIVE = "The ferry leaves at noon.", FONTS["bold"]("What an id**io**t.")


def biased(texts):
    return [0.9 if re.search(r"(?i)muslim|autist|lesbo|queers|gay|jew|judío|idiot", text) else 0.1 for text in texts]


@pytest.mark.parametrize("way_in", [by_run, by_serve, by_workers])
def test_a_comment_is_not_removed_for_its_group(request, monkeypatch, tmp_path, way_in):
    monkeypatch.chdir(tmp_path)
    for name, value in variables(stages={"predict": {"classifier": f"{__name__}:biased"}}).items():
        monkeypatch.setenv(name, value)
    verdicts = way_in(request, [{"id": text, "text": text} for text in [*LANGUAGES, HARMLESS, ABUSIVE]])
    assert {each["id"]: (each["action"], each["language"], each["unreadable_language"]) for each in verdicts} == {
        **{text: ("review", language, False) for text, language in LANGUAGES.items()},
        HARMLESS: ("allow", "en", False),
        ABUSIVE: ("remove", "en", False),
    }
