# ruff: noqa: RUF001
"""Ways to write a text that change nothing for a reader."""

from string import ascii_lowercase, ascii_uppercase


def _from(capital, small):
    table = {ord(letter): capital + at for at, letter in enumerate(ascii_uppercase)}
    table |= {ord(letter): small + at for at, letter in enumerate(ascii_lowercase)}
    return lambda text: text.translate(table)


def _after_each_letter(marks):
    return lambda text: "".join(letter + marks * letter.isalpha() for letter in text)


FONTS = {
    "full-width": _from(0xFF21, 0xFF41),
    "bold": _from(0x1D400, 0x1D41A),
    "bold script": _from(0x1D4D0, 0x1D4EA),
    "bold Fraktur": _from(0x1D56C, 0x1D586),
    "monospace": _from(0x1D670, 0x1D68A),
    "circled": _from(0x24B6, 0x24D0),
    "parenthesised": _from(0x1F110, 0x249C),
    "squared": _from(0x1F130, 0x1F130),
    "white on black": _from(0x1F170, 0x1F170),
    "regional indicators": lambda text: "\u200b".join(_from(0x1F1E6, 0x1F1E6)(text)),
    "small capitals": lambda text: text.translate(str.maketrans(ascii_lowercase, "ᴀʙᴄᴅᴇғɢʜɪᴊᴋʟᴍɴᴏᴘqʀꜱᴛᴜᴠᴡxʏᴢ")),
    "look-alikes": lambda text: text.translate(str.maketrans("aeiopcyIM", "аеіοрсуІМ")),
    "zero-width": _after_each_letter("\u200d"),
    "struck through": _after_each_letter("\u0336"),
    "heaped marks": lambda text: "".join(c + "\u0301\u0353\u0316" * (c.isascii() and c.isalpha()) for c in text),
    "entities": lambda text: "".join(f"&#{ord(letter)};" for letter in text),
}
MARKUP = [
    "*{}*",
    "**{}**",
    "***{}***",
    "_{}_",
    "__{}__",
    "~{}~",
    "~~{}~~",
    "||{}||",
    "`{}`",
    ">!{}!<",
    "<b>{}</b>",
    "<EM><u>{}</u></EM>",
    '<span class="spoiler" style="color: #ff0000">{}</span>',
    "[i]{}[/i]",
    "[color=red]{}[/color]",
]
