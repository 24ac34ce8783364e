"""`sandbox provision`, `run`, `collect`, `verify` and `hook`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.context import PROBLEMS_FOUND, App, with_app
from orchestrator.hosts import host_registry
from orchestrator.sandbox import sandbox_paths
from orchestrator.text.display import plural

if TYPE_CHECKING:
    from orchestrator.api.sandboxes import Sandboxes
    from orchestrator.sandbox.provision import Provisioned
    from orchestrator.sandbox.verify_sandbox import SandboxVerification

_SHOWN = 10


def _complete_host(context: click.Context, option: click.Parameter, typed: str) -> list[str]:
    return [host for host in host_registry.NAMES if host.startswith(typed)]


@click.group()
def sandbox() -> None:
    """Write a demand's context into an agent's folder, and collect from it."""


@sandbox.command()
@click.argument("demand_id", metavar="ID")
@click.argument("directory", type=click.Path(), metavar="DIR")
@click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="NAME",
    shell_complete=_complete_host,
    help=f"Also write the file that {host_registry.CHOICES} loads by itself. Repeatable.",
)
@click.option("--budget", type=int, metavar="N", help="The most tokens that the package may take.")
@click.option("--clone", is_flag=True, help="Also clone each source repository into DIR/NAME.")
@click.option("--mcp", is_flag=True, help="Register `orchestrator serve` with the hosts.")
@click.option("--allow-stale", is_flag=True, help="Use the cached knowledge if its host is down.")
@with_app
def provision(
    app: App,
    demand_id: str,
    directory: str,
    hosts: tuple[str, ...],
    budget: int | None,
    clone: bool,
    mcp: bool,
    allow_stale: bool,
) -> None:
    """Write a demand's package and a clone of the knowledge into DIR/.knowledge.

    DIR is a new folder or a checkout of the code, whose tracked files and status do not change.
    Provisioning again refreshes it, and keeps the agent's unpushed work. The hosts and the budget
    default to those in orchestrator.toml.

    \b
    Example:
      orchestrator sandbox provision PROJ-7 ~/code/shop --host claude --mcp
    """
    sandboxes = app.open(allow_stale=allow_stale).sandboxes
    done = sandboxes.provision(demand_id, directory, hosts=hosts or None, budget=budget, clone=clone, mcp=mcp)
    app.emit(done, summary(done))


@sandbox.command()
@click.argument("directory", type=click.Path(), metavar="DIR", default=".")
@with_app
def collect(app: App, directory: str) -> None:
    """Send the shelf's findings and progress to the demand, without closing it.

    It is safe to repeat. What could not be sent stays in the sandbox, and the exit code is 4. Without
    --kb or ORCHESTRATOR_KB, the lock names the knowledge repository, and the agent can edit the lock.

    \b
    Example:
      orchestrator sandbox collect /sandbox --kb git@host:team/knowledge.git
    """
    collected = _sandboxes_of(app, directory).collect(directory)
    app.emit(collected, f"Collected {plural(len(collected.memories), 'finding')}.")


@sandbox.command()
@click.argument("directory", type=click.Path(), metavar="DIR", default=".")
@with_app
def verify(app: App, directory: str) -> int:
    """Rebuild the package from its lock, and say what has changed since.

    Exits 1 if the bytes differ. Newer knowledge is reported, and is no failure. The lock names the
    knowledge repository, so --kb is not needed.

    \b
    Example:
      orchestrator sandbox verify ~/code/shop
    """
    root = sandbox_paths.require_root(Path(directory))
    app.kb = app.kb or str(root)
    verified = app.project.sandboxes.verify(root)
    app.emit(verified, _report(verified))
    return 0 if verified.matches else PROBLEMS_FOUND


@sandbox.command()
@with_app
def hook(app: App) -> None:
    """Print this sandbox's package for a Claude Code SessionStart hook.

    The package is rebuilt from the shelf to fit the hook's 10,000 characters. Outside a sandbox,
    nothing is printed. Use this or `provision --host claude`: with both, Claude reads the package twice.

    \b
    Example, in ~/.claude/settings.json:
      {"hooks": {"SessionStart": [{"hooks": [
        {"type": "command", "command": "orchestrator sandbox hook"}]}]}}
    """
    from orchestrator.hosts.claude import PROJECT_VARIABLE

    context = ""
    if root := sandbox_paths.root_around(Path(os.environ.get(PROJECT_VARIABLE) or Path.cwd())):
        app.kb = app.kb or str(root)
        context = app.project.sandboxes.session_context(root)
    app.emit({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context}}, context)


def _sandboxes_of(app: App, directory: str | Path) -> "Sandboxes":
    from orchestrator.sandbox.lock import read_lock

    root = sandbox_paths.require_root(Path(directory))
    given = app.kb or (None if app.remote else os.environ.get("ORCHESTRATOR_KB"))
    # Through the sandbox, a path that is not mounted here is an outage, and no slip of the caller's.
    is_the_locks = not given or (Path(given).is_absolute() and given == read_lock(root).location)
    app.kb = str(root) if is_the_locks else given
    return app.project.sandboxes


def summary(done: "Provisioned") -> list[str]:
    rows = [("package", f"{sandbox_paths.CONTEXT} ({done.tokens:,} of {done.budget:,} tokens)")]
    rows += [("shelf", f"{sandbox_paths.SHELF} at {done.commit[:12]}")]
    rows += [(file.host, file.path) for file in done.hosts]
    rows += [("code", f"{name} in {top}") for name, top in done.checkouts.items()]
    return [
        f"Provisioned {done.demand} in {done.directory}",
        *(f"  {label:8} {what}" for label, what in rows),
    ]


def _report(verified: "SandboxVerification") -> Iterator[str]:
    verdict = "matches" if verified.matches else "does not match"
    yield f"The sandbox of {verified.demand} {verdict} its lock (knowledge commit {verified.commit[:12]})."
    yield from (f"  {problem.path}: {problem.message}" for problem in verified.problems)
    since = verified.since
    if since is None:
        return
    if since.commit == verified.commit:
        yield "The knowledge has not changed since."
        return
    yield f"The knowledge is now at {since.commit[:12]}, with {plural(since.changes, 'file')} changed."
    # The names of the index's shards mean nothing to a reader.
    yield from _some("", [path for path in since.changed if not path.startswith("index/")], since.changes)
    if not since.package_differs:
        yield "The package would be the same."
        return
    yield "Provisioning again would give another package."
    yield from _some("+ ", since.added, len(since.added))
    yield from _some("- ", since.removed, len(since.removed))


def _some(mark: str, names: Sequence[str], total: int) -> Iterator[str]:
    shown = names[:_SHOWN]
    yield from (f"  {mark}{name}" for name in shown)
    if 0 < len(shown) < total:
        yield f"  {mark}and {total - len(shown):,} more"
