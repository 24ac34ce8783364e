"""Turn text into search terms. Queries, source files and memories all pass through here.

Stop words say little about a text's subject. `FILLER` is dropped from all text. `CHATTER` is for matching
tickets with code, and `EVERYDAY`, which includes it, for matching them with prose such as memories. One list
would not do: `class`, `file` or `user` says nothing in a lesson, but can be the name of something in code.
"""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import chain

import Stemmer

from orchestrator.base.patterns import regex


def _stems(words: str) -> frozenset[str]:
    return frozenset(Stemmer.Stemmer("english", 0).stemWords(words.split()))


_ENGLISH = """
    about also am an and are as at be been being but by can could did do does for from had has have he her
    his how if in into is it its me my of on or our she should so than that the their them then there these
    they this those to was we were what when where which while who why will with would you your
"""
_PORTUGUESE = "ao aos como da das de em esta este foi isso mas na nao nas nos pela pelo por que um uma"

#: Function words. They never become terms, so a change here changes every stored index.
FILLER = frozenset(_ENGLISH.split() + _PORTUGUESE.split())

#: Terms that are common in tickets and rare in code. Their rarity among files would give them too much
#: weight.
CHATTER = _stems("""
    able above actual additional all alternatives any because behavior behaviour below blob bug com
    considered context correct correctly currently describe description didn doesn don even example expect
    feature fine fix following github happen hello here hi however http https instead isn issue just know
    like linux ll maybe more need no not noticed one only org originally other please possible posted pr
    probably problem properly re really related reproduce reproduction same see seem since solution some
    something steps still summary sure thanks think tried use ve version want way work wrong www
""")

#: Terms that tickets and lessons use whatever they are about.
EVERYDAY = CHATTER | _stems("""
    add after again against allow almost along already always another anything app appear application apply
    around ask available avoid away back bad based become before best better between big both break bring
    broken call cannot care case cause change check class clear close code come common contain create day
    decision default detail different doing done down due during each early easy either else empty end
    enough ensure error ever every everything exactly except exist extra fail failure false far few file
    find finding first found full function further get give given go goes going good got handle hard help
    high hold ignore implement implementation important improve include incorrect inside itself js keep kept
    known large last later least leave left less lesson let line little live long look lot low made main
    make many may md mean method might miss module most move much must name never new next none note nothing
    now number off often ok okay old once open option otherwise out over own part pass per place prefer
    prevent project provide put py quite raise rather read real reason remember remove report require result
    return right run say second set several show side simple single small sometimes soon src start state
    stay stop such support system take task team tell test thing though three through ticket time today too
    true ts turn twice two txt type under unless until up update us user usually value very via well whether
    whole within without won yes yet
""")

#: A revert whose reason has only these terms says that something went wrong, but not what. `CHATTER` would
#: not serve: "It does not work on Linux" is all `CHATTER`, yet is a real reason.
VAGUE = _stems("""
    added because caused ci commit described details due failing failure fix forthcoming introduced issue
    more need new not now pass patch problem problematic proposed refs regression see several since solution
    some suite test ticket
""")


#: Longer words are hashes or encoded data.
_LONGEST_WORD = 64
_REMEMBERED = 150_000

# Scripts that are written without spaces or join particles to words: Thai, kana, Han and Hangul.
_UNSPACED = "\u0e01-\u0e4e\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
#: Not compiled until it is needed, since that is slow.
_RUN_OR_WORD = rf"([{_UNSPACED}]+)|([^\W{_UNSPACED}]+)"
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_IDENTIFIER_PART = regex(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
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
        text = token.decode()
        found = _word_terms(text) if text.isascii() else _foreign_terms(text)
        if len(self) >= _REMEMBERED:
            self.clear()
        if len(token) <= _LONGEST_WORD:
            self[token] = found
        return found


_known = _Known()


def _foreign_terms(text: str) -> tuple[str, ...]:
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
    whole = word.replace("_", "")
    if whole.isalpha() and whole.islower():
        # Most words are like this, and cutting them takes no pattern.
        parts = word.replace("_", " ").split()
    elif word.isdecimal() and word.isascii():
        return (word,) if len(word) > 1 else ()
    else:
        parts = _IDENTIFIER_PART.findall(word)
    if len(parts) == 1:
        return (stem,) if (stem := _cached_stem(parts[0])) else ()
    # Parts recur, and whole identifiers would only push them out of the cache.
    return tuple(filter(None, (_stem(whole), *map(_cached_stem, parts))))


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
