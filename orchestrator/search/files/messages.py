"""The messages that a ticket quotes. The index has no word order, so a message is a set of terms."""

import re

from orchestrator.text.terms import terms

_MOST = 20
#: Fewer words are a name or a label.
_LEAST_WORDS, _LEAST_TERMS = 3, 2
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
