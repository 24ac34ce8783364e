"""Many writers, and SIGKILLs at random moments: is anything lost, doubled or left half done?

python -m benchmarks.faults writers [--writers 256]
python -m benchmarks.faults kills [--kills 700] [--seed 0]
python -m benchmarks.faults server [--kills 300] [--seed 0]

Each prints a table, and ends with an error at the first broken promise. The tests run a small part.
"""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx2

from benchmarks import served_writes
from benchmarks.common import print_table
from orchestrator import Project
from tests.git_server import GitServer
from tests.helpers import PROGRAM, SHOP, commit, commit_count, git

_KINDS = ("close", "merge", "memory", "person", "sandbox", *served_writes.KINDS)


def _source(path):
    path.mkdir(parents=True)
    git(path, "init", "-q", "-b", "main")
    commit(path, SHOP)
    return path


def _sandbox_with(project, demand, box, findings):
    project.sandboxes.provision(demand, box)
    (box / f".knowledge/shelf/demand/{demand}/findings.md").write_text(findings)


def _command(args, location, cache):
    return {
        "args": [*PROGRAM, *map(str, args), "--kb", location],
        "env": os.environ | {"ORCHESTRATOR_CACHE": str(cache)},
    }


def _succeed(command):
    done = subprocess.run(**command, capture_output=True, text=True)
    assert done.returncode == 0, f"{command['args']} ended with {done.returncode}: {done.stderr}"


class Writers:
    """Commands with a cache each, people's plain pushes, and calls and webhooks at one server: one remote."""

    def __init__(self, root, server, name, count):
        self.root, self.bare, self.count = root / name, server.path(name), count
        self.location = server.create(name)
        self.project = Project.init(self.location)
        self.source = _source(self.root / "shop")
        self.project.repos.add("shop", self.source)
        self.project.index.update()
        self.server = served_writes.Server(self.root / "served", self.project)
        self.merges = {}
        local = Project.open(self.bare)
        for number in range(count):
            kind = _KINDS[number % len(_KINDS)]
            if kind in ("close", "merge", "sandbox"):
                local.demands.open(f"D-{number}", title=f"Work {number}")
            if kind == "sandbox":
                _sandbox_with(local, f"D-{number}", self.root / f"writer-{number}", f"- Lesson {number}.")
            if kind == "merge":
                self.merges[number] = commit(self.source, {f"shop/m{number}.py": f"def m{number}(): ...\n"})
        self.before = commit_count(self.project)

    def run(self, at_once):
        """The seconds that all the writes took."""
        with self.server, ThreadPoolExecutor(at_once) as pool:
            start = time.perf_counter()
            list(pool.map(self._write, range(self.count)))
            seconds = time.perf_counter() - start
        self._check()
        return seconds

    def _write(self, number):
        kind, own = _KINDS[number % len(_KINDS)], self.root / f"writer-{number}"
        if kind == "person":
            self._push_by_hand(own, f"Lesson {number}.")
            return
        if kind in served_writes.KINDS:
            self.server.write(kind, number)
            return
        own.mkdir(exist_ok=True)
        (own / "findings.md").write_text(f"Lesson {number}.")
        close = ["demand", "close", f"D-{number}", "--findings", own / "findings.md"]
        args = {
            "close": close,
            "merge": [*close, "--merged", f"shop={self.merges.get(number)}"],
            "memory": ["memory", "add", f"Lesson {number}."],
            "sandbox": ["sandbox", "collect", own],
        }
        _succeed(_command(args[kind], self.location, own / "cache"))

    def _push_by_hand(self, clone, text):
        git(self.root, "clone", "-q", self.location, clone)
        commit(clone, {f"memory/{clone.name}.md": text})
        for _ in range(200):
            if subprocess.run(["git", "-C", clone, "push", "-q"], capture_output=True).returncode == 0:
                return
            time.sleep(random.uniform(0, self.count / 16))
            git(clone, "pull", "-q", "--rebase")
        raise AssertionError("A person could not push in 200 tries.")

    def _check(self):
        assert served_writes.lessons(self.project) == list(range(self.count))
        assert commit_count(self.project) == self.before + self.count
        closes = sum(_KINDS[number % len(_KINDS)] in ("close", "merge") for number in range(self.count))
        assert len(self.project.demands.list(status="closed")) == closes
        assert self.project.repos.list()[0].commit == git(self.source, "rev-parse", "HEAD")
        assert not self.project.index.check().problems
        git(self.bare, "fsck", "--strict")


class Kills:
    """Kills one command after another on one knowledge repository, and never cleans up after it."""

    def __init__(self, root, location, seed):
        self.root, self.location, self.rng = root, location, random.Random(seed)
        self.source = _source(root / "shop")
        self.project = Project.open(location)
        self.project.repos.add("shop", self.source)
        self.project.index.update()
        self.outcomes = Counter()
        self._seconds = {}
        self._rounds = 0

    def round(self, operation):
        """The first round of each operation is not killed: it says how long one takes."""
        self._rounds += 1
        args, state = getattr(self, f"_{operation}")(self._rounds)
        command = _command(args, self.location, self.root / "cache")
        if operation not in self._seconds:
            start = time.perf_counter()
            _succeed(command)
            self._seconds[operation] = time.perf_counter() - start
            return self.round(operation)
        before, commits = state(), commit_count(self.project)
        # The first third is the interpreter starting, where a kill shows nothing.
        start = time.perf_counter()
        finished = self._kill(command, self._seconds[operation] * self.rng.uniform(0.35, 1))
        # The machine's load changes. Kills must go on reaching the end of a run, and seldom pass it.
        self._seconds[operation] = (
            time.perf_counter() - start if finished else self._seconds[operation] * 1.03
        )
        between = state()
        _succeed(command)
        after = state()
        assert before != after and between in (before, after), (operation, before, between, after)
        assert commit_count(self.project) == commits + (operation != "provision")
        self.outcomes[operation, "finished" if finished else "all" if between == after else "nothing"] += 1
        if (Path(self.location) / ".git").exists():
            assert git(self.location, "status", "--porcelain") == ""
        return None

    def _kill(self, command, seconds):
        """Whether it ended first. Half of the kills spare its children, as `kill -9 PID` does."""
        process = subprocess.Popen(
            **command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
        )
        kill = self.rng.choice([os.kill, os.killpg])
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        if process.returncode is None:
            kill(process.pid, signal.SIGKILL)
        assert process.wait() in (0, -signal.SIGKILL)
        return process.returncode == 0

    def _update(self, number):
        commit(self.source, {f"shop/{number}/m{n}.py": f"def m{n}(): ...\n" for n in range(5)})
        return ["index", "update"], lambda: self.project.workspace.read().oid("index")

    def _close(self, number):
        self.project.demands.open(f"D-{number}", title="Cart total")
        (self.root / "findings.md").write_text(f"- Lesson {number}.\n- Another {number}.")
        args = ["demand", "close", f"D-{number}", "--findings", self.root / "findings.md"]
        return args, lambda: self.project.workspace.read().commit

    def _collect(self, number):
        self.project.demands.open(f"D-{number}", title="Cart total")
        box = self.root / f"collected-{number}"
        _sandbox_with(self.project, f"D-{number}", box, f"- Lesson {number}.")
        return ["sandbox", "collect", box], lambda: self.project.workspace.read().commit

    def _provision(self, number):
        """Every other round refreshes the last sandbox, in which the agent has work to keep."""
        self.project.demands.open("P-1", title=f"Cart total {number}")
        box = (
            self.root
            / f"box-{sum(count for (op, _), count in self.outcomes.items() if op == 'provision') // 2}"
        )
        work = box / ".knowledge/shelf/demand/P-1/findings.md"
        has_work = work.parent.exists()
        if has_work:
            work.write_text("- The agent's work.")

        def state():
            assert not has_work or work.read_text() == "- The agent's work."
            files = [box / ".knowledge" / name for name in ("lock.json", "CONTEXT.md", "MANIFEST.md")]
            return [file.exists() and file.read_text() for file in files]

        return ["sandbox", "provision", "P-1", box], state


class ServerKills:
    """Kills a server while writes share its pushes. What it had not acknowledged is then sent again."""

    _AT_ONCE = 12

    def __init__(self, root, location, seed):
        self.project, self.rng = Project.open(location), random.Random(seed)
        self.server = served_writes.Server(root, self.project)
        self.outcomes = Counter()
        self._before, self._sent = commit_count(self.project), 0

    def run(self, kills):
        with self.server, ThreadPoolExecutor(self._AT_ONCE) as pool:
            # The first writes of a process also pay for its imports.
            list(pool.map(self._acknowledged, self._next()))
            start = time.perf_counter()
            assert all(list(pool.map(self._acknowledged, self._next())))
            seconds = time.perf_counter() - start
            while self.outcomes["kills"] < kills:
                was_busy = self._round(pool, seconds * self.rng.random())
                self.outcomes["kills"] += was_busy
                seconds *= 1.03 if was_busy else 0.8

    def _round(self, pool, seconds):
        """Whether the kill met a write that was under way."""
        answers = {number: pool.submit(self._acknowledged, number) for number in self._next()}
        time.sleep(seconds)
        self.rng.choice([os.kill, os.killpg])(self.server.process.pid, signal.SIGKILL)
        self.server.process.wait()
        acknowledged = {number for number, answer in answers.items() if answer.result()}
        stored = set(served_writes.lessons(self.project)) & set(answers)
        assert acknowledged <= stored, acknowledged - stored
        self.outcomes.update(
            acknowledged=len(acknowledged),
            stored=len(stored - acknowledged),
            absent=len(answers) - len(stored),
        )
        self.server.start()
        assert all(list(pool.map(self._acknowledged, answers.keys() - acknowledged)))
        assert served_writes.lessons(self.project) == list(range(self._sent))
        assert commit_count(self.project) == self._before + self._sent
        return len(acknowledged) < len(answers)

    def _next(self):
        self._sent += self._AT_ONCE
        return range(self._sent - self._AT_ONCE, self._sent)

    def _acknowledged(self, number):
        with suppress(httpx2.TransportError):
            self.server.write(served_writes.KINDS[number % len(served_writes.KINDS)], number)
            return True
        return False


def _server_kills(root, server, count, seed):
    kills = ServerKills(root / "served", Project.init(server.create("kb")).location, seed)
    kills.run(count)
    git(server.path("kb"), "fsck", "--strict")
    print_table(
        ["Kills", "Writes acknowledged", "Landed with no answer", "Not landed", "Lost or doubled"],
        [(*(kills.outcomes[key] for key in ("kills", "acknowledged", "stored", "absent")), 0)],
    )


def _writers(root, server, count):
    alone, together = (
        Writers(root, server, name, count).run(n) for name, n in (("alone", 1), ("together", count))
    )
    print_table(
        [
            "Writers at once",
            "Writes",
            "Lost, doubled or given up",
            "Seconds",
            "Writes a second",
            "Of one writer's",
        ],
        [
            (n, count, 0, f"{s:.1f}", f"{count / s:.2f}", f"{alone / s:.2f}")
            for n, s in ((1, alone), (count, together))
        ],
    )


def _kills(root, server, count, seed):
    places = {"url": server.create("kb"), "bare": root / "kb.git", "working": root / "kb"}
    runs = {
        kind: Kills(root / kind, Project.init(place, bare=kind == "bare").location, seed)
        for kind, place in places.items()
    }
    operations = ("update", "provision", "close", "collect")
    outcomes, number = Counter(), 0
    while outcomes.total() - sum(outcomes[op, "finished"] for op in operations) < count:
        runs[list(runs)[number // len(operations) % 3]].round(operations[number % len(operations)])
        outcomes, number = sum((run.outcomes for run in runs.values()), Counter()), number + 1
    for repository in (server.path("kb"), root / "kb.git", root / "kb"):
        git(repository, "fsck", "--strict")
    print_table(
        ["Killed during", "Left nothing", "Left all", "Left a part, or the next run failed"],
        [(op, outcomes[op, "nothing"], outcomes[op, "all"], 0) for op in operations],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["writers", "kills", "server"])
    parser.add_argument("--writers", type=int, default=256)
    parser.add_argument("--kills", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        root = Path(folder)
        os.environ["ORCHESTRATOR_CACHE"] = str(root / "own-cache")
        server = GitServer(root / "server")
        try:
            if options.part == "writers":
                _writers(root, server, options.writers)
            elif options.part == "kills":
                _kills(root, server, options.kills or 700, options.seed)
            else:
                _server_kills(root, server, options.kills or 300, options.seed)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
