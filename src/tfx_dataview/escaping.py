"""Makes text from data safe to show: what a screen would obey or hide is spelled out."""

from __future__ import annotations

import unicodedata

_SHORT = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
# Persian, Indic scripts and emoji are misspelt without these two, and they move nothing.
_JOINERS = "\u200c\u200d"


def printable(text: str) -> str:
    """Return `text` with control, direction and other invisible characters as escapes."""
    return text if text.isprintable() else "".join(map(_spelled, text))


def _spelled(character: str) -> str:
    if character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs":
        return character
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:  # How Python holds a byte that is not UTF-8.
        return f"\\x{code - 0xDC00:02x}"
    return _SHORT.get(character) or character.encode("unicode_escape").decode()
