"""What each signal is worth. `benchmarks/fit_weights.py` fits the first three tables."""

WEIGHTS = {
    "text": 2.2,
    "path": 1.1,
    # Fitted at about 0, but it helps the file that defines a much-used name to be examined at all.
    "names": 0.1,
    "strings": 0.8,
    "history": 1.6,
    "tested": 1.2,
    "named_path": 2.3,
    "named_module": 0.2,
    "frame": 1.6,
    "passage": 1.8,
    "title": 0.5,
    "raises": 0.5,
    "code": 0.3,
    "declares": -0.9,
    "script": -0.6,
    "symbol": 1.0,
    "defines": 1.0,
    "imported": 1.0,
    # Fitted at about 3, since only parsed languages are scored. That would bury templates and style sheets.
    "parsed": 1.5,
}

#: For the definitions of the best files.
SPAN_WEIGHTS = {
    "file": 0.7,
    "passage": 1.0,
    "best_in_file": 3.0,
    "symbol": 0.4,
    "defines": 0.6,
    "qualified": 0.4,
    "line": 1.3,
    "function": 2.0,
    "length": 0.6,
    "rivals": -0.2,
    "quoted": 0.9,
    "calls": 0.8,
    "called": 0.6,
}

#: For the tests of a file.
TEST_WEIGHTS = {"namesake": 2.0, "together": 4.0, "imports": 0.3, "uses": 1.5, "asserts": 2.0, "text": 3.0}

#: Not fitted, since the benchmark's tickets have no closed demands. It equals the weight of `history`.
PRECEDENT = 1.6
#: Not fitted, since the benchmark's tickets have no wiki. It is high because a person named the entity's
#: files, which may share no word with the ticket.
ENTITY = 5.0

#: Tests and documents repeat a ticket's words more readily than the code that has to change.
ROLE_SHARE = {"source": 1.0, "config": 0.6, "docs": 0.5, "test": 0.4, "generated": 0.2, "vendored": 0.2}
#: The share of a role that the title asks for, as "Fix a typo in the docs" does.
ASKED_SHARE = 0.75
#: The share of a translated document, which is the best match for any ticket in its language.
TRANSLATED_SHARE = 0.25
#: A file that is not source keeps its whole score when the title names its path, and gains this.
IN_TITLE = 4.0
