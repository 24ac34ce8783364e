"""Seeded noise for our own parsers: does any end in a traceback, or take more than linear time?

python -m benchmarks.parsers [--cases 3000] [--seed 0]

A slow case is a short text, repeated. Four times as much of it should take about four times as long.
The tests run a small part.
"""

import argparse
import copy
import json
import logging
import random
import time
from contextlib import suppress

from benchmarks.common import print_table
from orchestrator.api.arguments import read_ticket
from orchestrator.api.events import closing_words, reported_findings
from orchestrator.base.errors import OrchestratorError
from orchestrator.demands import findings
from orchestrator.forges import forge_registry
from orchestrator.forges.event_model import Work
from orchestrator.forges.forge import Delivery
from orchestrator.memory import memory_file
from orchestrator.rules import rule_file
from orchestrator.store.config import EventSettings
from orchestrator.text.redaction import redact
from tests.forges.payloads import Gitea, GitHub, GitLab, Jira, Linear

_COMMON = [*"\n\n\n  \t\\\"'`*_#-[](){}<>|:,.&!/=@?;é密\u0301\u2028", "word", "12", "\n\n", "\r\n", "    "]
_MARKDOWN = "- |1. |- [ ] |## Findings\n|### |Lessons:\n|How-to: |```|~~~|<!--|-->|> |---\n|](|<a |[^"
_YAML = "---\n|id: |kind: |paths: |anchors:\n|- |&a |*a|!!|? |: |wrong: |shop:a.py| @ |date: |origin:|\\ud800"
_CLOSING = (
    "Fixes |closes: |not |part of |#12|PROJ-7|a/b#1| and |https://h/a/b|/issues/3|Merge branch '|Revert \""
)
_WIKI = "h1. |{code}|{noformat}|{quote}|{color:red}|{panel}|[~a]|* |# |{{|}}|bq. |+|^|~|??|----"
_SECRETS = (
    "://|a:b|eyJ|Authorization: |Bearer |token=|Password=|machine a.b |login |password |curl |-u |sig=|sk-|"
    f"-----BEGIN PRIVATE KEY-----|-----END PRIVATE KEY-----|{'aB3' * 21}|"
    "\x1b[|\\033[|0m|secret|session|_auth="
)
_ODD = (None, True, 0, -1, 2**70, 1.5, "", " ", "\0", "\ud800", "x" * 3000, [], [None], [[]], {}, {"id": {}})
_ADF = {
    "type": "doc",
    "content": [
        {"type": "heading", "attrs": {"level": 2}, "content": [{"type": "text", "text": "Done when"}]},
        {"type": "orderedList", "attrs": {"order": 3}, "content": [{"type": "listItem", "content": []}]},
        {"type": "taskList", "content": [{"type": "taskItem", "attrs": {"state": "TODO"}, "content": []}]},
        {
            "type": "table",
            "content": [{"type": "tableRow", "content": [{"type": "tableCell", "content": []}]}],
        },
        {"type": "text", "text": "a", "marks": [{"type": "link", "attrs": {"href": "https://h"}}]},
        {"type": "date", "attrs": {"timestamp": "1700000000000"}},
    ],
}


def _request(text):
    work = Work("", text, branch=text[:80])
    closing_words.named_by(work, EventSettings().branch_pattern)
    reported_findings.findings_of(work)
    reported_findings.lessons_in(text)


def _front_matter(text):
    data = f"---\ndescription: a\nnote: {text}\n---\nWords.".encode()
    with suppress(OrchestratorError):
        rule_file.parse_rule("rules/a.md", data)
    memory_file.parse("memory/a.md", data)


#: Each parser of text, and the pieces that mean something to it.
TEXTS = {
    "findings": (lambda text: findings.decode(text.encode(), "findings.md"), _MARKDOWN),
    "front matter": (_front_matter, _YAML),
    "closing words": (_request, f"{_CLOSING}|{_MARKDOWN}"),
    "spec": (lambda text: read_ticket(None, text), _MARKDOWN),
    "wiki markup": (lambda text: read_ticket(None, json.dumps(Jira().item(1, text))), _WIKI),
    "redaction": (redact, _SECRETS),
}

_FORGES, _TRACKERS = (GitHub(), GitLab(), Gitea()), (Jira(), Linear())
_ISSUES = [sender.issue("opened", 1, "- [ ] Fast") for sender in (*_FORGES, *_TRACKERS)]
#: Each parser of JSON, and sound inputs to spoil.
DOCUMENTS = {
    "tracker JSON": (
        lambda value: read_ticket(None, json.dumps(value)),
        [*_ISSUES, Jira().item(1, _ADF, comment={"comments": [Jira().remark(_ADF)]}), Linear().item(1, "a")],
    ),
    "webhooks": (
        lambda value: forge_registry.event_of(Delivery(value, {})),
        [
            *_ISSUES,
            *(
                one
                for forge in _FORGES
                for one in (forge.push("a" * 40), forge.request("a" * 40, "Fixes #1"))
            ),
            *(tracker.comment("Lesson: be brief.") for tracker in _TRACKERS),
        ],
    ),
    "findings as JSON": (
        lambda value: findings.decode(json.dumps(value).encode(), "findings.json"),
        [
            [{"text": "Be brief.", "kind": "lesson", "anchors": ["shop:a.py"]}, "Be plain."],
            {"findings": ["a"]},
        ],
    ),
}


def noise(rng, pieces, most):
    return "".join(rng.choice(rng.choice([_COMMON, pieces.split("|")])) for _ in range(rng.randint(1, most)))


def spoiled(rng, sound):
    """A copy with a few of its values replaced or removed."""
    top = [copy.deepcopy(sound)]
    for _ in range(rng.randint(1, 3)):
        holder, key = top, 0
        while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85:
            holder = holder[key]
            key = rng.choice([*holder] if isinstance(holder, dict) else range(len(holder)))
        if holder is not top and rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(rng.choice(_ODD))
    return top[0]


def _share(name, cases):
    """The library for wiki markup is slow, up to a bound of ours."""
    return max(1, cases // 30) if name == "wiki markup" else cases


def feed(name, cases, seed):
    """How many inputs were read and how many refused. Anything else is raised."""
    rng, refused = random.Random(seed), 0
    parse, material = (TEXTS | DOCUMENTS)[name]
    cases = _share(name, cases)
    for _ in range(cases):
        given = noise(rng, material, 30) if name in TEXTS else spoiled(rng, rng.choice(material))
        try:
            parse(given)
        except OrchestratorError:
            refused += 1
        except Exception as failure:
            failure.add_note(f"{name}: {given!r}")
            raise
    return cases - refused, refused


def _seconds(parse, text):
    start = time.process_time()
    with suppress(OrchestratorError):
        parse(text)
    return time.process_time() - start


def _slowest(name, cases, seed):
    """Of the few inputs that are slowest at 16 KB, the slowest at 256 KB: its seconds, growth and unit."""
    rng, (parse, pieces) = random.Random(seed), TEXTS[name]

    def seconds(case, size):
        start, unit, end = case
        return _seconds(parse, start + unit * (size // len(unit)) + end)

    tried = [tuple(noise(rng, pieces, 3) for _ in range(3)) for _ in range(_share(name, cases))]
    slow = sorted(tried, key=lambda case: seconds(case, 16_000))[-5:]
    longest, case = max((seconds(case, 256_000), case) for case in slow)
    return f"{longest:.2f}", f"{longest / seconds(case, 64_000):.1f}", f"`{case!r}`"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print_table(
        ["Parser", "Read", "Refused"],
        [(name, *feed(name, options.cases, options.seed)) for name in TEXTS | DOCUMENTS],
    )
    print_table(
        ["Parser", "Seconds for the slowest 256 KB", "Over a quarter of it", "Start, repeated part and end"],
        ((name, *_slowest(name, options.cases // 5, options.seed)) for name in TEXTS),
    )


if __name__ == "__main__":
    main()
