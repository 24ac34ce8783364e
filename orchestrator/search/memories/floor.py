"""The relevance floor: does a memory share more words with a ticket than an unrelated one would?

BM25 cannot say. Its scores have no scale, and among two memories every word looks equally rare. So each
word gets a chance of turning up in an unrelated memory, which starts from a guess and moves to the
project's own count as the project grows. A match has to be unlikely, given how many words the ticket
offers and how many memories were tried.
"""

import math
from collections.abc import Collection, Mapping

from orchestrator.text.stop_words import EVERYDAY

#: The guess, for a word that is not an everyday one.
_USUAL_CHANCE = 0.01
#: The guess counts as much as this many memories.
_GUESS_WEIGHT = 200
#: A word that many memories share may be the project's main subject, so it never counts for nothing.
_HIGHEST_CHANCE = 0.02
#: A memory with more distinct terms than this has more tries at each word.
_USUAL_TERMS = 20
#: A match needs a chance below e**-margin / memories**_TRIES_EFFECT. A title's words are better chosen.
_TITLE_MARGIN, _WHOLE_MARGIN, _TRIES_EFFECT = 0.5, 1.0, 0.7
#: Added to both for a passage, which costs several memories' room and which nobody wrote for an agent.
PASSAGE_MARGIN = 1.0
#: So far above the floor, words count even against a ranking of the files that points elsewhere.
STRIKING_MARGIN = 8.0


class Chance:
    def __init__(
        self, title: Collection[str], whole: Collection[str], holding: Mapping[str, int], entries: int
    ) -> None:
        """For a ticket's terms, in a project of `entries` memories of which `holding` have each term."""
        tried = _TRIES_EFFECT * math.log(max(1, entries))
        self._tests = [
            (_words(title) - EVERYDAY, _TITLE_MARGIN + tried),
            (_words(whole) - EVERYDAY, _WHOLE_MARGIN + tried),
        ]
        self._chances = {term: _chance(term, holding.get(term, 0), entries) for term in {*title, *whole}}

    def excess(self, memory: Collection[str]) -> float:
        """How far above the floor it is. The title is also judged alone, or a long text would drown it."""
        held = _words(memory)
        return max(self._surprise(offered, held) - needed for offered, needed in self._tests)

    def _surprise(self, offered: frozenset[str], held: frozenset[str]) -> float:
        """Minus the logarithm of the chance of sharing the most telling of the shared terms."""
        tries = max(1.0, len(held) / _USUAL_TERMS)
        best = total = 0.0
        for taken, chance in enumerate(sorted(self._chances[term] for term in offered & held)):
            total -= math.log(min(1.0, chance * tries) * (len(offered) - taken) / (taken + 1))
            best = max(best, total)
        return best


def _words(terms: Collection[str]) -> frozenset[str]:
    """A single digit, letter or Chinese character is too often shared by chance."""
    return frozenset(term for term in terms if len(term) > 1)


def _chance(term: str, holding: int, entries: int) -> float:
    # The memory that is being judged is left out of the count.
    counted = (max(0, holding - 1) + _USUAL_CHANCE * _GUESS_WEIGHT) / (entries + _GUESS_WEIGHT)
    return min(counted, _HIGHEST_CHANCE)
