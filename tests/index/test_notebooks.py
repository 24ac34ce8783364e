import json

import pytest

from orchestrator.index.file_record import Job
from orchestrator.index.model import FILE_BYTES, TOO_LARGE
from orchestrator.index.recorder import record
from tests.index.sources import names, spans


def notebook(*sources, output="", kernel="python", indent=1):
    outputs = [{"output_type": "stream", "source": "decoy", "text": [output]}]
    cells = [{"cell_type": "code", "outputs": outputs, "source": source} for source in sources]
    return json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": kernel}}}, indent=indent)


def recorded(text):
    return record(Job("a.ipynb", "0" * 40, ()), text.encode(), None)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("source", ["x = 1\ndef grow():\n    pass", ["x = 1\n", "def grow():\n", "    pass"]])
def test_a_definition_is_at_its_line_in_the_file(source, indent):
    text = notebook([], source, indent=indent)
    assert "def grow" in text.split("\n")[spans("a.ipynb", text)["grow"][0] - 1]


def test_outputs_give_no_words_and_do_not_count_towards_the_limit(project, make_repo):
    text = notebook("harvest = 1", output="printed " * (FILE_BYTES // 7))
    project.repos.add("shop", make_repo({"a.ipynb": text}))
    assert project.index.update().repos[0].skipped == ()
    words = recorded(text).words
    assert "harvest" in words
    assert "print" not in words


def test_cells_do_count_towards_the_limit():
    assert recorded(notebook("#" * (FILE_BYTES + 1))).listed.skipped == TOO_LARGE


def test_cells_are_in_the_language_of_the_kernel():
    assert names("a.ipynb", notebook("fn grow() {}", kernel="Rust")) == ["grow"]
    assert names("a.ipynb", notebook("grow <- function() 1", kernel="R")) == []


def test_credentials_in_a_cell_are_redacted():
    made = recorded(notebook(f"def connect(token='{'ghp' + '_' + 'a1' * 18}'): ..."))
    assert "connect" in made.outline
    assert "a1a1" not in repr(made)


@pytest.mark.parametrize("text", ["<<<<<<< ours", "[]", '{"cells": [{"cell_type": "code", "source": 1}]}'])
def test_a_broken_notebook_is_skipped_with_the_cause(text):
    assert "not a notebook" in recorded(text).listed.skipped
