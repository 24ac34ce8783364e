"""What the benchmarks share: the yardstick F, interleaved timing, and tables.

F is the wall time of one process that only reads a repository's code from Git and parses it with
tree-sitter. Times are given as multiples of it, so that they carry over between machines.
"""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

ROOT = Path(__file__).parent.parent


class Run(NamedTuple):
    """One finished process, with the children that it waited for."""

    seconds: float
    cpu_seconds: float
    #: The largest resident size of any one of those processes.
    peak_mb: float
    output: str = ""


def run(
    command: Sequence[object],
    env: Mapping[str, object] | None = None,
    cwd: Path | None = None,
    stdin: IO[bytes] | None = None,
) -> Run:
    """Time a whole process. `env` is added to this one's environment."""
    added = {name: str(value) for name, value in (env or {}).items()}
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(part) for part in command], stdin=stdin, stdout=output, env=os.environ | added, cwd=cwd
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read().decode(errors="replace")
    if process.returncode:
        raise SystemExit(f"{process.args} ended with {process.returncode}:\n{printed[-2000:]}")
    megabyte = 1024**2 if sys.platform == "darwin" else 1024
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / megabyte, printed)


def orchestrator(*args: object, cache: Path | None = None) -> Run:
    """Time the command line, with `cache` as its cache folder."""
    env = {"ORCHESTRATOR_CACHE": cache} if cache else {}
    return run([sys.executable, "-m", "orchestrator", *args], env, cwd=ROOT)


def floor(repo: Path, commit: str = "HEAD") -> Run:
    """One measurement of F."""
    return run([sys.executable, "-m", "benchmarks.common", Path(repo).resolve(), commit], cwd=ROOT)


def medians(cases: Mapping[str, Callable[[], Run]], runs: int) -> dict[str, Run]:
    """Run the cases in turn, `runs` times over, so that a noisy minute hits all of them alike.

    A case does its own untimed preparation, and returns the `Run` that counts.
    """
    compileall.compile_dir(ROOT / "orchestrator", quiet=2)
    results: dict[str, list[Run]] = {label: [] for label in cases}
    for _ in range(runs):
        for label, case in cases.items():
            results[label].append(case())
    return {
        label: Run(*(statistics.median(one[field] for one in done) for field in range(3)), done[-1].output)
        for label, done in results.items()
    }


def git(repo: Path, *args: object, stdin: bytes | None = None) -> str:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    command = ["git", *identity, "-C", str(repo), *map(str, args)]
    return os.fsdecode(
        subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout
    ).strip()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def _read_and_parse(repo: str, commit: str) -> None:
    """The files that the index parses, and no others: generated and vendored code does not pad F."""
    import tree_sitter

    from orchestrator.index.classify import role_of
    from orchestrator.index.grammar import grammar
    from orchestrator.index.languages import language_of
    from orchestrator.index.source import Source

    source = Source.at(repo)
    code = {
        path: blob
        for path, blob in source.tree(commit).items()
        if blob.is_file
        and (language := language_of(path))
        and language.wheel
        and role_of(path) not in ("generated", "vendored")
    }
    contents = source.blobs({blob.oid for blob in code.values()})
    for path, blob in code.items():
        tree_sitter.Parser(grammar(language_of(path))).parse(contents.get(blob.oid, b""))


if __name__ == "__main__":
    _read_and_parse(*sys.argv[1:])
