"""An estimate of how many tokens a text costs, with no tokenizer to download.

`benchmarks/tokens.py` compares it with a real one.
"""

import re
from collections.abc import Iterable
from itertools import accumulate, takewhile

from orchestrator.base.patterns import regex

_PIECE = regex(
    r"""(?<![^ \n])[a-z]{1,10} | [A-Z][a-z]{1,10}
      | [a-z]{1,6}                              # within a path or a name, where words run together
      | [A-Z]{1,3}(?![a-z]) | \d | \n | [ \t]{2,32}
      | ([-=_*\#.])\1{3,15} | [!-/:-@\[-`{-~]{1,3}
      | [\u00c0-\u024f\u1e00-\u1eff][a-z]{0,3}  # an accented letter
      | [\u0400-\u04ff]{1,3}                    # Cyrillic
      | [\u0370-\u03ff\u0590-\u0e7f]{1,2}       # Greek, and Hebrew to Thai
      | [\u3041-\u30ff]{1,2}                    # kana
      | (?<=[\uac00-\ud7a3])[\uac00-\ud7a3]{2}  # Hangul, after a word's first syllable
      | [^ ]""",
    re.VERBOSE | re.ASCII,
)
#: Emoji and rare scripts cost about a token for each of their four bytes.
_ASTRAL = regex(r"[\U00010000-\U0010ffff]")


def estimate(text: str) -> int:
    """Tokens in `text`. No piece spans a line end, so the costs of whole lines add up exactly."""
    return len(_PIECE.findall(text)) + (0 if text.isascii() else 3 * len(_ASTRAL.findall(text)))


def fitting(texts: Iterable[str], room: int) -> int:
    """How many of the first `texts` fit in `room` tokens together."""
    return sum(1 for _ in takewhile(room.__ge__, accumulate(map(estimate, texts))))
