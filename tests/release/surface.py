"""What users can depend on, a line each. `make reference` adds to the snapshot, and never removes."""

import contextlib
import inspect
import os
import re
import tempfile

import click
import msgspec

import orchestrator
from orchestrator.api.orders.result_file import PageEntry, RuleEntry, Verdict
from orchestrator.server import openapi
from orchestrator.server.auth.access_file import Access
from orchestrator.server.verbs import VERBS
from orchestrator.store.config import Config
from tests.helpers import ROOT
from tests.release import reference, tour

SNAPSHOT = ROOT / "tests/release/surface.txt"


def released():
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


def current(answers):
    """`answers` is what a tour printed."""
    printed = {
        f"json {command}: {key}" for command, runs in answers.items() for run in runs for key in _keys(run)
    }
    return {*_command_line(), *printed, *_python(), *_server(), *_files(), *_variables()}


def _keys(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith((".wrong", ".based_on")):  # Keyed by data.
        for key, inner in value.items():
            yield f"{path}.{key}".lstrip(".")
            yield from _keys(inner, f"{path}.{key}")


def _command_line():
    for context in reference.commands():
        yield f"command {context.command_path}"
        arguments = [one for one in context.command.params if isinstance(one, click.Argument)]
        yield from (f"argument {context.command_path}: {place}" for place, _ in enumerate(arguments, 1))
        for option in (one for one in context.command.params if isinstance(one, click.Option)):
            for name in option.opts:
                yield f"option {context.command_path} {name}"
                yield from (
                    f"option {context.command_path} {name}={one}"
                    for one in getattr(option.type, "choices", ())
                )


def _python():
    yield from (f"export {name}" for name in orchestrator.__all__)
    members = vars(orchestrator.Project).keys() - set(reference.NOT_PUBLIC)
    yield from (f"api Project.{name}" for name in members if not name.startswith("_"))
    for area, owner in reference.areas().items():
        for name, method in reference.methods(owner).items():
            yield f"api {area}.{name}"
            parameters = [one for one in inspect.signature(method).parameters.values() if one.name != "self"]
            for place, one in enumerate(parameters, 1):
                position = "" if one.kind == one.KEYWORD_ONLY else f", at {place}"
                yield f"api {area}.{name}({one.name}{position})"
    for result, fields in reference.results().items():
        yield from (f"field {result.__name__}.{name}" for name in fields)


def _server():
    for verb in VERBS.values():
        kind = "verb" if verb.rest_only else "tool"
        yield f"{kind} {verb.name}"
        yield from (f"{kind} {verb.name}({name})" for name in verb.takes.model_fields)
    for path, operations in openapi.description()["paths"].items():
        yield from (f"route {method.upper()} {path}" for method in operations)


def _files():
    """The keys of the files that people and curators write."""
    tables = msgspec.json.schema(Config)["$defs"]
    schemas = {"setting": tables.pop("Config") | {"$defs": tables}, "access": Access.model_json_schema()}
    schemas |= {f"result {one.__name__}": one.model_json_schema() for one in (Verdict, PageEntry, RuleEntry)}
    for label, schema in schemas.items():
        yield from (f"{label} {key}" for key in schema["properties"])
        for name, table in schema.get("$defs", {}).items():
            yield from (f"{label} {name}.{key}" for key in table["properties"])


def _variables():
    for file in (ROOT / "orchestrator").rglob("*.py"):
        names = re.findall(r'"(ORCHESTRATOR_[A-Z_]*[A-Z])"', file.read_text(encoding="utf-8"))
        yield from (f"variable {name}" for name in names)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ.update(tour.environment(folder))
        lines = current(tour.Tour().take()) | (released() if SNAPSHOT.exists() else set())
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")
