"""Terms for searching prose: those of `terms`, and the words that it drops as too short or as punctuation.

In source code such words are loop variables, operators and numbers, so the index of files does without them.
"""

import re
import unicodedata

from orchestrator.base.patterns import regex
from orchestrator.text.terms import terms

# Each pattern starts with a rare character and looks behind it, which is several times faster.
_SIGN = regex(r"[+#*](?:(?<=[A-Za-z]\+)\+|(?<=[A-Za-z]#)(?!\d{3})|(?<=\b[A-Z]\*))(?![A-Za-z+#*])", re.ASCII)
_NAME_BEFORE = regex(r"\b[A-Za-z]{1,20}\Z", re.ASCII)
_VERSION = regex(r"\d(?<![\d.].)\d{0,3}(?:\.\d{1,4}){1,3}+(?!\.?\d)", re.ASCII)
#: A, E, I and O are words of English or Portuguese.
_SINGLE = regex(r"[B-DF-HJ-NP-Z\d](?![\w'+#*-]|[.,:]\w)(?<![\w.'-].)", re.ASCII)
#: FTS5 splits terms at ASCII punctuation, so these signs are stored as their Unicode fullwidth forms.
_WIDE = {ord(sign): ord(sign) + 0xFEE0 for sign in "+#*."}

# Not compiled until they are needed, since that is slow.
_HAN, _HANGUL = "\u3400-\u9fff\U00020000-\U0003134f", "\uac00-\ud7a3"
_CHARACTER = f"[{_HAN}{_HANGUL}]"
_BEFORE_PARTICLE = rf"(?<![{_HAN}])[{_HAN}](?=[はがをにのでともへ])|(?<!\w)[{_HANGUL}](?=[은는을를]\b)"


def prose_terms(text: str) -> list[str]:
    """`terms(text)`, and then those for `C++`, `C#`, `R`, `4.2` and a character that a particle follows."""
    found = terms(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2019", "'").replace("\u266f", "#")
        found += re.findall(_BEFORE_PARTICLE, text)
    for sign in _SIGN.finditer(text) if "+" in text or "#" in text or "*" in text else ():
        if name := _NAME_BEFORE.search(text, max(0, sign.start() - 20), sign.start()):
            found.append((name[0].lower() + sign[0]).translate(_WIDE))
    for version in _VERSION.findall(text):
        found += _releases(version)
    found += map(str.lower, _SINGLE.findall(text))
    return found


def characters(text: str) -> list[str]:
    """The distinct Chinese, Japanese and Korean characters, each of which can be a word.

    Nothing marks where such a word ends. So a stored text is indexed under all its characters, while a query
    uses only those that stand alone in it.
    """
    if text.isascii():
        return []
    return list(dict.fromkeys(re.findall(_CHARACTER, unicodedata.normalize("NFKC", text))))


def _releases(version: str) -> list[str]:
    """4.2.1 is also a release of 4.2."""
    numbers = version.split(".")
    return [".".join(numbers[:count]).translate(_WIDE) for count in range(2, len(numbers) + 1)]
