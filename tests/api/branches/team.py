"""People with a home and a joined clone each, around one source repository and its knowledge."""

import os
from contextlib import chdir, contextmanager, suppress
from unittest.mock import patch

from orchestrator import OrchestratorError, Project
from orchestrator.api.branches.syncing import sync
from tests.helpers import commit, git

LINES = "".join(f"line_{number} = {number}\n" for number in range(12))


class Person:
    def __init__(self, team, name):
        self.team, self.name, self.top = team, name, team.root / name / "shop"
        if self.top.exists():
            return
        git(team.root, "clone", "-q", team.url, self.top)
        git(self.top, "config", "user.name", name)
        git(self.top, "config", "user.email", f"{name}@example.com")

    @contextmanager
    def present(self, top=None):
        with chdir(top or self.top), patch.dict(os.environ, HOME=str(self.team.root / self.name)):
            yield

    def join(self, location=None):
        with self.present():
            return Project.start(".", location=location)

    def git(self, *args):
        return git(
            self.top, "-c", f"user.name={self.name}", "-c", f"user.email={self.name}@example.com", *args
        )

    def commit(self, files=None):
        self.team.made += 1
        for name, text in (files or {f"f{self.team.made}.py": f"value = {self.team.made}\n"}).items():
            (self.top / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", f"Change {self.team.made}")
        return self.git("rev-parse", "HEAD")

    def learn(self, text, top=None, **options):
        with self.present(top):
            return Project.open().memories.add(text, **options)

    def recalls(self, words):
        with self.present():
            return [hit.text for hit in Project.open().memories.search(words, limit=50).hits]

    def sync(self):
        with self.present():
            sync(Project.open().workspace)

    def try_sync(self):
        with suppress(OrchestratorError):
            self.sync()


class Team:
    """The team in `root`, which is formed unless it is there."""

    def __init__(self, root):
        self.root, self.made = root, 0
        self.forge, self.url, self.kb = root / "forge", f"file://{root}/shop.git", f"file://{root}/kb.git"
        if not self.forge.exists():
            self._form()
        self.alice, self.project = Person(self, "alice"), Project.open(self.kb)

    def _form(self):
        for name in ("shop.git", "kb.git"):
            git(self.root, "init", "-q", "--bare", "-b", "main", name)
        git(self.root, "clone", "-q", self.url, self.forge)
        pointer = f'kb = "{self.kb}"\n'
        commit(
            self.forge,
            {"cart.py": "def total():\n    return 0\n", "long.py": LINES, ".orchestrator.toml": pointer},
        )
        git(self.forge, "push", "-q", "origin", "HEAD:main")
        self.person("alice")

    def person(self, name):
        person = Person(self, name)
        person.join()
        return person

    def land(self, branch, how="merge", into="main", delete=True):
        """Merge a pushed branch as a forge does, and return the last commit that this made."""
        forge = self.forge
        git(forge, "fetch", "-q", "--prune")
        git(forge, "checkout", "-q", "--detach", f"origin/{into}")
        if how == "merge":
            git(forge, "merge", "-q", "--no-ff", "-m", "Merge a request", f"origin/{branch}")
        elif how == "squash":
            author = git(forge, "log", "-1", "--format=%an <%ae>", f"origin/{branch}")
            git(forge, "merge", "-q", "--squash", f"origin/{branch}")
            git(forge, "commit", "-qm", "Squash a request", f"--author={author}")
        else:
            git(forge, "checkout", "-q", "--detach", f"origin/{branch}")
            git(forge, "rebase", "-q", "--force-rebase", f"origin/{into}")
        git(forge, "push", "-q", "origin", f"HEAD:refs/heads/{into}", *[f":{branch}"] * delete)
        return git(forge, "rev-parse", "HEAD")

    def push(self, files, to="main"):
        git(self.forge, "fetch", "-q")
        git(self.forge, "checkout", "-q", "--detach", "origin/main")
        made = commit(self.forge, files)
        git(self.forge, "push", "-q", "origin", f"HEAD:refs/heads/{to}")
        return made

    def set_online(self, is_online):
        for name in ("kb.git", "shop.git"):
            here, away = self.root / name, self.root / f"{name}.away"
            with suppress(FileNotFoundError):
                away.rename(here) if is_online else here.rename(away)

    def memories(self):
        return {memory["text"]: memory for memory in self.project.memories.export()}

    def statuses(self):
        return {text: memory["status"] for text, memory in self.memories().items()}
