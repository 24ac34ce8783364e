"""The messages that a ticket quotes. The index has no word order, so a message is a set of terms."""

import re
from collections.abc import Iterable, Mapping
from math import fsum

from orchestrator.index.imports import Place
from orchestrator.search.files.corpus import Corpus
from orchestrator.text.terms import terms

_MOST = 20
#: Fewer words are a name or a label.
_LEAST_WORDS, _LEAST_TERMS = 3, 2
#: A file raises a message if its strings hold this share of the terms, weighted by rarity. The rest may be
#: values that are filled in at run time.
_RAISED_FROM = 0.7
#: A message gets the full signal once the rarities of its terms add up to this.
_TELLING = 2.0
_AFTER_LABEL = re.compile(r"(?i)(?:error|exception|warning|panic|fatal|fail)[^:\n]{0,20}: +(.{8,300})")
_IN_QUOTES = re.compile(r'"([^"\n]*)"|“([^“”\n]*)”|`([^`\n]*)`|(?<!\w)\'([^\'\n]*)\'(?!\w)')
#: Names, numbers and quoted words are what a program fills in.
_PLAIN_WORD = re.compile(r"(?<![^\s(])[^\W\d_]++(?=[\s,:;!?)]|\.(?!\w)|$)")


def quoted(text: str) -> list[frozenset[str]]:
    """The fixed words of what stands in quotes, or after a label such as `ValueError:`."""
    found = []
    for written in (*_AFTER_LABEL.findall(text), *map("".join, _IN_QUOTES.findall(text))):
        words = [word for word in _PLAIN_WORD.findall(written) if word[1:] == word[1:].lower()]
        if len(words) >= _LEAST_WORDS and 2 * len(words) > len(written.split()):
            found.append(frozenset(terms(" ".join(words))))
    return [message for message in dict.fromkeys(found) if len(message) >= _LEAST_TERMS][:_MOST]


def raised_by(corpus: Corpus, place: Place, message: frozenset[str]) -> frozenset[str]:
    """The terms of `message` in the file's string literals. Empty unless those are nearly all."""
    strings, number = corpus.fields["strings"], corpus.numbers[place]
    held = frozenset(term for term in message if strings.holds(number, term))
    is_enough = len(held) >= _LEAST_TERMS and _rarity(corpus, held) >= _RAISED_FROM * _rarity(corpus, message)
    return held if is_enough else frozenset()


def raisers(
    corpus: Corpus, bodies: Mapping[Place, list[list[str]]], quotes: Iterable[frozenset[str]]
) -> dict[Place, float]:
    """The files with the most of a message in the strings of one definition. `bodies` are their terms."""
    found: dict[Place, float] = {}
    for message in quotes:
        whole = _rarity(corpus, message)
        parts = {
            place: max((_rarity(corpus, held.intersection(body)) for body in own), default=0.0) / whole
            for place, own in bodies.items()
            if (held := raised_by(corpus, place, message))
        }
        best = max([*parts.values(), _RAISED_FROM])
        places = [place for place, part in parts.items() if part == best]
        for place in places:
            found[place] = max(found.get(place, 0.0), best * min(1.0, whole / _TELLING) / len(places))
    return found


def _rarity(corpus: Corpus, wanted: Iterable[str]) -> float:
    return fsum(map(corpus.fields["strings"].rarity, wanted))
