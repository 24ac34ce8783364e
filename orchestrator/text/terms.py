"""Turn text into search terms. Queries, source files and memories all pass through here."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import chain

import Stemmer

from orchestrator.text.stop_words import FILLER

#: Longer words are hashes or encoded data.
_LONGEST_WORD = 64
_REMEMBERED = 150_000

# Scripts that are written without spaces or join particles to words: Thai, kana, Han and Hangul.
_UNSPACED = "\u0e01-\u0e4e\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
#: Not compiled until it is needed, since that is slow.
_RUN_OR_WORD = rf"([{_UNSPACED}]+)|([^\W{_UNSPACED}]+)"
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_IDENTIFIER_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_PUNCTUATION_TO_SPACE = bytes(b if b > 127 or chr(b).isalnum() or chr(b) == "_" else 32 for b in range(256))

_stemmer = Stemmer.Stemmer("english", 0)


def terms(text: str) -> list[str]:
    """The terms of `text` in order, with repeats.

    A term is lower case, has no accents, and holds no space or ASCII punctuation. An identifier gives itself
    without its underscores and then its parts, so `get_user` and `getUser` give the same three terms.
    """
    return list(chain.from_iterable(map(_known.__getitem__, _tokens(text))))


def term_counts(text: str) -> dict[str, int]:
    """How often each of `terms(text)` occurs, without listing them."""
    counts: dict[str, int] = {}
    for token, count in Counter(_tokens(text)).items():
        for term in _known[token]:
            counts[term] = counts.get(term, 0) + count
    return counts


def distinct_terms(text: str) -> set[str]:
    return set(chain.from_iterable(map(_known.__getitem__, set(_tokens(text)))))


def _tokens(text: str) -> list[bytes]:
    # Cutting bytes at ASCII punctuation is several times faster than a pattern.
    return text.encode(errors="replace").translate(_PUNCTUATION_TO_SPACE).split()


class _Known(dict[bytes, tuple[str, ...]]):
    """The terms of the tokens seen so far. Most tokens repeat, and this is faster than `lru_cache`."""

    def __missing__(self, token: bytes) -> tuple[str, ...]:
        # Most new tokens are words that are already cached, joined by underscores.
        whole, parts = token.replace(b"_", b""), token.split(b"_")
        if (
            len(parts) > 1
            and all(parts)
            and whole.isalpha()
            and whole.islower()
            and len(token) <= _LONGEST_WORD
        ):
            found = sum(map(self.__getitem__, parts), (stem,) if (stem := _stem(whole.decode())) else ())
        else:
            found = _token_terms(token)
        if len(self) >= _REMEMBERED:
            self.clear()
        if len(token) <= _LONGEST_WORD:
            self[token] = found
        return found


_known = _Known()


def _token_terms(token: bytes) -> tuple[str, ...]:
    text = token.decode()
    if text.isascii():
        return _word_terms(text)
    found: list[str] = []
    for run, word in re.findall(_RUN_OR_WORD, _without_accents(text)):
        found += _bigrams(run) if run else _word_terms(word)
    return tuple(found)


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).translate(_ACCENTS))


def _bigrams(run: str) -> tuple[str, ...]:
    return tuple(run[start : start + 2] for start in range(max(1, len(run) - 1)))


def _word_terms(word: str) -> tuple[str, ...]:
    if len(word) > _LONGEST_WORD:
        return ()
    parts = [word] if word.isalpha() and word.islower() else _IDENTIFIER_PART.findall(word)
    # Parts recur, and whole identifiers would only push them out of the cache.
    whole = _stem(word.replace("_", "")) if len(parts) > 1 else ""
    return tuple(filter(None, (whole, *map(_cached_stem, parts))))


def _stem(word: str) -> str:
    """Empty for a word that says nothing."""
    word = _without_accents(word.casefold()) if not word.isascii() else word.lower()
    if len(word) < 2 or word in FILLER:
        return ""
    if word.endswith(("coes", "soes")):
        # The one common Portuguese plural that the English stemmer misses: "migrações", "migração".
        word = word[:-3] + "ao"
    stem: str = _stemmer.stemWord(word)
    return stem


_cached_stem = lru_cache(maxsize=1 << 15)(_stem)
