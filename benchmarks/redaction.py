"""What redaction finds of a scanner's published rules, and what it changes in real tickets and code.

python -m benchmarks.redaction EVAL_FOLDER GITLEAKS_TOML [CLONE...] [--list]
"""

import argparse
import json
import random
import re
import string
import time
import tomllib
import warnings
from collections import Counter
from pathlib import Path
from re import _compiler, _parser

from benchmarks.common import print_table
from orchestrator.index.source import Source
from orchestrator.text.redaction import credential_families, redact

_SAMPLES = 20
#: Such a rule is a vendor's name, an assignment and a value with no mark of its own.
_BY_NAME = re.compile(r"(\(\?i\))?\[\\w\.-\]\{0,50\}\?")


def _python_pattern(pattern):
    """Go's spellings that Python lacks. A pattern that ignores case also matches what it spells."""
    for go, python in {"(?i)": "", "[[:alnum:]]": "[A-Za-z0-9]", r"\z": "$", "(?-i:": "(?:"}.items():
        pattern = pattern.replace(go, python)
    return pattern


def _matching(pattern, rng):
    """A random match and its groups. Hypothesis would give runs of one letter, which no real token is."""
    groups = []

    def text(parsed):
        return "".join(piece(kind.name, value, parsed.state) for kind, value in parsed)

    def piece(kind, value, state):
        match kind:
            case "LITERAL":
                return chr(value)
            case "SUBPATTERN":
                found = text(value[-1])
                groups.extend([found] if value[0] else [])
                return found
            case "BRANCH":
                return text(rng.choice(value[1]))
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, inner = value
                return "".join(text(inner) for _ in range(rng.randint(least, min(most, least + 20))))
            case "AT":
                return ""
        one = _compiler.compile(_parser.SubPattern(state, [(getattr(_parser, kind), value)]))
        return rng.choice([found[0] for found in one.finditer(string.printable)])

    return text(_parser.parse(pattern)), groups


def _samples(rule, rng):
    """Its kind, and texts that it matches."""
    pattern = _python_pattern(rule["regex"])
    matches = [_matching(pattern, rng) for _ in range(_SAMPLES)]
    if not _BY_NAME.match(rule["regex"]):
        return "With a mark of their own", [text for text, _ in matches]
    name = re.sub(r"\W", "_", rule["keywords"][0]).upper()
    texts = [f'{name}_API_KEY="{groups[-1]}"' for _, groups in matches]
    return "Known by a name, given as `VENDOR_API_KEY=`", texts


def _rules(path, listing):
    rng, counts = random.Random(0), {}
    for rule in (rule for rule in tomllib.loads(path.read_text("utf-8"))["rules"] if "regex" in rule):
        kind, texts = _samples(rule, rng)
        found = sum(redact(text) != text for text in texts)
        verdict = "all" if found >= 0.9 * _SAMPLES else "some" if found else "none"
        counts.setdefault(kind, Counter())[verdict] += 1
        if listing and verdict != "all":
            print(rule["id"], found)
    print_table(
        ["Rules", "Number", "90% of samples redacted", "Fewer", "None"],
        [(kind, one.total(), one["all"], one["some"], one["none"]) for kind, one in counts.items()],
    )


def _tickets(evaluation, listing):
    rows = []
    for file in sorted(evaluation.rglob("*.jsonl")):
        texts = [json.loads(line)["text"] for line in file.read_text("utf-8").splitlines()]
        changed = [text for text in texts if redact(text) != text]
        families = Counter(family for text in changed for family in credential_families(text))
        rows.append((file.relative_to(evaluation), len(texts), len(changed), dict(families)))
        for text in changed if listing else ():
            print(*(line for line in redact(text).split("\n") if "[redacted:" in line), sep="\n")
    print_table(["File", "Texts", "Changed", "Families"], rows)


def _code(clone):
    """Its text files of up to 2 MB, without translations."""
    source = Source.at(clone)
    files = {path: blob for path, blob in source.tree("HEAD").items() if not path.endswith(".po")}
    read = source.read(files, 2_000_000).values()
    texts = [data.decode(errors="replace") for data in read if b"\0" not in data]
    start = time.process_time()
    redacted = list(map(redact, texts))
    seconds = time.process_time() - start
    before, after = (Counter("\n".join(own).split("\n")) for own in (texts, redacted))
    return [
        f"{clone.name} at `{source.resolve('HEAD')[:10]}`",
        f"{before.total():,}",
        (after - before).total(),
        f"{sum(map(len, texts)) / 1e6:.0f}",
        f"{seconds:.1f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("evaluation", type=Path)
    parser.add_argument("rules", type=Path)
    parser.add_argument("clones", type=Path, nargs="*")
    parser.add_argument("--list", action="store_true", help="also print what is missed and what is changed")
    options = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    _rules(options.rules, options.list)
    _tickets(options.evaluation, options.list)
    if options.clones:
        print_table(["Repository", "Lines", "Changed", "MB", "CPU seconds"], map(_code, options.clones))


if __name__ == "__main__":
    main()
