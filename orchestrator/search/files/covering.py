"""The tests that cover a file: those named after it, that import it, or that change with it."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from orchestrator.index.imports import Place, stem
from orchestrator.index.languages import language_of
from orchestrator.search.files.commits import commits_of
from orchestrator.search.files.corpus import Corpus

_SHOWN = 3
#: Imports are read of only this many tests: the ones that match the ticket best.
_OPENED = 10
#: The strength of a link by import, and the least that counts. A link by name alone is 1.
_IMPORTS, _WEAKEST = 0.2, 0.15
_TEST_AFFIX = re.compile(r"^tests?[_-]|^Test(?=[A-Z])|[_-](?:unit)?(?:tests?|spec)$|(?:Tests?|Spec)$")
_TEST_WORD = re.compile(r"(?i)test|spec")


def tests_of(
    corpus: Corpus, places: Sequence[Place], relevance: Mapping[Place, float]
) -> dict[Place, tuple[str, ...]]:
    """Paths, best first, for each source file of `places`. `relevance` is a file's match to the ticket."""
    tests = {place: relevance.get(place, 0.0) for place, role in corpus.roles.items() if role == "test"}
    links = _changed_together(corpus, [place for place in places if corpus.roles[place] == "source"])
    names = [stem(path) for _, path in links]
    for test in heapq.nlargest(_OPENED, tests, key=tests.__getitem__):
        imports = [written for written in corpus.file(test).imports if any(name in written for name in names)]
        for place in corpus.modules.imported(test, imports) & links.keys():
            links[place][test] = links[place].get(test, 0.0) + _IMPORTS
    best_match = max(tests.values(), default=0.0) or 1.0
    found = {}
    for place, linked in links.items():
        namesakes = _namesakes(place, tests)
        for test in namesakes:
            linked[test] = linked.get(test, 0.0) + 1 / len(namesakes)
        ranked = sorted(
            (not _is_named_as_test(test[1]), -link * (0.2 + tests[test] / best_match), test[1])
            for test, link in linked.items()
            if link >= _WEAKEST and test in tests and _may_be_run(test[1])
        )
        # Helpers and fixtures lie among the tests. They are shown only where no file is named as a test.
        found[place] = tuple(path for is_helper, _, path in ranked[:_SHOWN] if is_helper == ranked[0][0])
    return found


def _is_named_as_test(path: str) -> bool:
    return bool(_TEST_WORD.search(path.rpartition("/")[2]))


def _may_be_run(path: str) -> bool:
    """`tests/cart.rs` may be a test, but `tests/apps/shop/cart.py` is a fixture."""
    folder = path.rpartition("/")[0].rpartition("/")[2]
    return bool(language_of(path) and (_is_named_as_test(path) or _TEST_WORD.search(folder)))


def _namesakes(place: Place, tests: Iterable[Place]) -> list[Place]:
    """For `cart.py`: `test_cart.py`, `cart_test.py`, `cart.spec.py` and the like."""
    name = stem(place[1])
    return [
        (repo, path)
        for repo, path in tests
        if name in path and repo == place[0] and _TEST_AFFIX.sub("", stem(path)) == name
    ]


def _changed_together(corpus: Corpus, places: Sequence[Place]) -> dict[Place, dict[Place, float]]:
    """For each of `places` and each other file, the share of the former's commits that changed both."""
    shares = {}
    for (repo, path), own in commits_of(corpus, places).items():
        counts = Counter(other for commit in own for other in commit.paths)
        shares[repo, path] = {(repo, other): n / (len(own) + 2) for other, n in counts.items() if n > 1}
    return shares
