import itertools
import json
import logging

import pytest

from orchestrator import Project
from orchestrator.memory.memory_file import id_of
from orchestrator.server import http, logs
from orchestrator.server.auth.token_file import TokenFile
from tests.reuse import built_once
from tests.server.serving import LESSON, SPEC, Running


@pytest.fixture
def tokens():
    return TokenFile()


@pytest.fixture
def issue(project, tokens):
    """`issue(role, of=project, name=, demand=, expires=)`: a new token's secret."""
    numbers = itertools.count(1)

    def create(role="writer", *, of=project, name=None, **options):
        return tokens.create(of, name or f"{role}-{next(numbers)}", role, **options).secret

    return create


@pytest.fixture
def serve(tokens):
    """`serve(*locations, **options)`: a running server, which opens the projects for itself."""
    started = []

    def start(*locations, **options):
        projects = [Project.open(location) for location in locations]
        started.append(Running(http.application(projects, TokenFile(), **options)))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def server(project, serve):
    return serve(project.location)


@pytest.fixture
def memory(project, tmp_path, request):
    """Makes `project` ready for `serving.calls`, and gives the id of its one memory."""

    def build():
        request.getfixturevalue("shop")
        project.demands.open("D-1", spec=SPEC)
        project.rules.add("style", "Name things plainly.")
        project.memories.add(LESSON)

    # The copies name the first one's source, which nothing changes.
    built_once(tmp_path, "served", ["kb.git"], build)
    return id_of(LESSON)


@pytest.fixture
def log():
    """`log()`: what the server has logged since it was last asked."""
    with logs.as_json():
        logging.getLogger().handlers[-1].setStream(lines := _Lines())
        yield lines.take


class _Lines(list):
    write = list.append

    def flush(self):
        pass

    def take(self):
        taken, self[:] = self[:], []
        return [json.loads(line) for line in taken]
