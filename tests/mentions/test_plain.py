# ruff: noqa: RUF001
import random

import pytest

from ooc_stream.mentions import plain
from tests.support.disguises import FONTS, MARKUP

THREAT = "I will find you and kill you."


@pytest.mark.parametrize("font", FONTS)
def test_a_font_is_read_as_ordinary_letters(font):
    assert FONTS[font](THREAT) != THREAT
    assert plain(FONTS[font](THREAT)).lower() == THREAT.lower()


@pytest.mark.parametrize("markup", MARKUP)
@pytest.mark.parametrize("word", ["Muslim", "gay", "judíos"])
def test_markup_round_a_word_or_its_end_is_dropped(markup, word):
    assert plain(f"My {markup.format(word)} friend.") == f"My {word} friend."
    if markup != "~{}~":
        assert plain(f"My {word[0]}{markup.format(word[1:])} friend.") == f"My {word} friend."


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("jud&iacute;os &amp;amp; m&#117;sulmanes &#x67;ays", "judíos & musulmanes gays"),
        ("&lt;b&gt;gay&lt;/b&gt;", "gay"),
        ("g**a**y and k*il*l", "gay and kill"),
        ("**f*ck you**", "f*ck you"),
        ("***very* _nested_ ~~words~~**", "very nested words"),
        ("<p>One</p><p>two<br>three</p>", "One\n\ntwo\nthree"),
        ("g<!-- -->ay g<wbr>ay g||||ay", "gay gay gay"),
        ("[Jews](https://example.org/a) agree", "Jews agree https://example.org/a"),
        ('<a href="https://example.org" rel="nofollow">Jews</a> agree', "Jews agree https://example.org"),
        ("judi\u0301os", "judíos"),
        ("j\u0336u\u0336d\u0336í\u0336o\u0336s\u0336", "judíos"),
        ("\u202euoy llik\u202c now", "kill you now"),
        ("k\x00ill\u00a0you", "kill you"),
        ("ＫＩＬＬ　ｙｏｕ！", "KILL you!"),
        ("🅱️ad", "Bad"),
        ("Мuslims, привет", "Muslims, привет"),
    ],
)
def test_a_text_is_given_as_a_reader_sees_it(written, seen):
    assert plain(written) == seen


@pytest.mark.parametrize(
    "text",
    [
        "f*ck this sh*t, you f**k, f*ck*ng b*llsh*t, m*therf*cker, *ssh*le, a** and s***",
        "2*3*4 = 24, a * b * c, snake_case_name, x < y > z, R&D; AT&T, ?a=1&copy=2",
        "don`t say it isn`t so",
        "Ça va très bien, señor Müller. Zażółć. Tiếng Việt. Ẹ\u0301 kú. 1ª, 5 m², Acme™",
        "Привет, как дела? Купил iPhone. Καλημέρα. за\u0301мок",
        "你好，世界！ こんにちは 안녕 नमस्ते क्\u200dष مَرْحَبًا می\u200cخواهم",
        "👩\u200d👩\u200d👧 🏳️\u200d🌈 ❤️ 👍🏽 1️⃣ 🇺🇸🇬🇧 🇩🇪 🆗 ℹ️",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "[I] agree, and <i> hate <u>",
    ],
)
def test_what_a_reader_sees_stays(text):
    assert plain(text) == text


@pytest.mark.parametrize(
    "frame",
    [
        "<{}>",
        "<b {}>hello</b>",
        '<img alt="{}">',
        'he<span class="{}">ll</span>o',
        '<b style="{}">hello</b>',
        "<!-- {} -->",
        "[{}]",
        "[quote={}]hello[/quote]",
        "[hello]({})",
        "<script>{}</script>",
        "```{}```",
    ],
)
def test_words_cannot_be_hidden_in_markup(frame):
    assert THREAT in plain(frame.format(THREAT))


def test_the_plain_form_is_its_own_plain_form():
    pieces = [
        *"*_~|`<>[]&;/ abkо\u200d\u0301\u0353\ufe0f\u202e＊🇦🇺中",
        "amp;",
        "lt;",
        "&#42;",
        "<b>",
        "</b>",
        "**",
        "||",
    ]
    draw = random.Random(0)
    texts = ["".join(draw.choices(pieces, k=draw.randrange(30))) for _ in range(2000)]
    for text in [*texts, "<" * 50 + "b>x" + "b>x" * 49, "&" + "#38;" * 50 + "lt;"]:
        assert plain(plain(text)) == plain(text)
