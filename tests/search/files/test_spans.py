import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.index.model import Symbol
from orchestrator.search.files import Span, locate
from orchestrator.search.files.spans import MOST_SPANS, Candidate, choose

LEDGER = """\
LEDGER_LIMIT = 10


class Ledger:
    def post(self, entry):
        self.check_balance(entry)
        self.rows.append(entry)

    def check_balance(self, it):
        assert it.debit == it.credit

    def close(self):
        self.rows = []
"""
PARSER = """\
pub fn parse_glob(text: &str) -> Glob {
    Glob::new(text)
}

#[cfg(test)]
mod tests {
    fn parse_glob_with_braces_helper() {}

    #[test]
    fn braces() {
        parse_glob("{a}");
    }
}
"""
FILES = {
    "books/ledger.py": LEDGER,
    "books/taxes.py": "".join(f"def tax_{n}(rate):\n    return rate\n\n" for n in range(20)),
    "src/parser.rs": PARSER,
    "docs/posting.md": "# Posting a ledger entry\n\nPost it.\n",
}


@pytest.fixture
def find(project, make_repo):
    project.repos.add("books", str(make_repo(FILES)))
    project.index.update()
    return lambda text, limit=20: locate(project.workspace.revision(), text, repos=["books"], limit=limit)


def test_spans_are_functions_and_short_declarations_with_their_lines(find):
    first, *rest = find("`Ledger.post` drops an entry")
    assert first.spans[0] == Span("Ledger.post", 5, 7)
    assert "Ledger" in first.symbols and "Ledger" not in [span.name for span in first.spans]
    assert [hit.spans for hit in rest if hit.path == "docs/posting.md"] == [()]
    assert find("Raise LEDGER_LIMIT")[0].spans[0] == Span("LEDGER_LIMIT", 1, 1)

    for cited in ('File "/srv/books/ledger.py", line 13', "books/ledger.py:13", "books/ledger.py#L13"):
        assert find(f"Crash\n{cited}")[0].spans[0] == Span("Ledger.close", 12, 13)

    many = find("Every tax rate of a ledger entry is wrong")
    assert sum(len(hit.spans) for hit in many) == MOST_SPANS
    assert find("Every tax rate of a ledger entry is wrong", limit=1) == many[:1]

    first = find("`parse_glob` fails with braces")[0]
    assert (first.spans, first.symbols) == ((Span("parse_glob", 1, 3),), ("parse_glob",))
    assert first.tests == ("src/parser.rs",)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 60), st.integers(0, 9), st.floats(0, 3))))
def test_the_best_is_covered_by_few_spans_and_none_holds_another(drawn):
    candidates = [
        Candidate(
            ("r", path), at, Symbol("function", f"f{at}", "", "", start, start + more, ""), {"file": own}
        )
        for at, (path, start, more, own) in enumerate(drawn)
    ]
    chosen = choose(candidates)
    assert sum(map(len, chosen.values())) <= MOST_SPANS
    for spans in chosen.values():
        assert not [(a, b) for a in spans for b in spans if a != b and a.start <= b.start <= b.end <= a.end]
    if candidates:
        place, _, best, _ = max(candidates, key=lambda candidate: candidate.score)
        assert chosen[place][0].start <= best.start <= best.end <= chosen[place][0].end
