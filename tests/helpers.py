"""Real Git repositories for tests, built from dicts so that the input is visible."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
#: The command line as a separate process.
PROGRAM = [sys.executable, "-m", "orchestrator"]

SHOP = {
    "README.md": "# Shop\n\nA small web shop.\n",
    "pyproject.toml": '[project]\nname = "shop"\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n',
    "shop/__init__.py": '"""The shop."""\n',
    "shop/cart.py": (
        '"""Shopping carts."""\n\nfrom shop.coupons import discount\n\n\n'
        "class Cart:\n"
        '    """What a customer is about to buy."""\n\n'
        "    def total(self, coupon=None):\n"
        '        """The price of all items."""\n'
        "        return sum(self.prices) - discount(coupon)\n\n"
        "    def clear(self):\n"
        "        self.prices = []\n"
    ),
    "shop/coupons.py": 'def discount(coupon):\n    """The value of a coupon."""\n    return coupon.value\n',
    "shop/mail.py": 'def send_receipt(order):\n    """Email a receipt over SMTP."""\n    smtp.send(order)\n',
    "tests/test_cart.py": (
        "from shop.cart import Cart\n\n\ndef test_total():\n    assert Cart().total() == 0\n"
    ),
}


def git(repo, *args):
    """Run Git as a person would, and return what it printed."""
    identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    # Each commit and fetch would start one more process, to find nothing to do.
    command = ["git", *identity, "-c", "maintenance.auto=false", "-C", str(repo), *map(str, args)]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return os.fsdecode(done.stdout).strip()


def write_files(root, files):
    """Lay out `{path: text, bytes or None}` below `root`. None deletes."""
    for name, content in files.items():
        path = Path(root, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(repo, files, message="Change files"):
    """Commit `files` in a working copy, and return the commit's id."""
    write_files(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--allow-empty", "-m", message)
    return git(repo, "rev-parse", "HEAD")


def commit_count(project):
    branch = project.workspace.store.branch
    tip = branch.read_tip()
    if branch.boundary():
        branch.deepen(None)
    return int(git(branch.objects.git_dir, "rev-list", "--count", tip))


def put(project, files):
    """Commit `{path: text, bytes or None}` to the knowledge repository, as a person's edit would."""

    def change(draft):
        for path, content in files.items():
            draft.delete(path) if content is None else draft.put(path, content)

    project.workspace.store.write(change, "person")


def deliver(project, *refs, to="GIVEN-1"):
    """Record that a closed demand's agent was given these memories or pages."""
    record = {"id": to, "title": "Earlier work", "status": "closed", "delivered": refs}
    put(project, {f"demand/{to}/demand.json": json.dumps(record)})


def stored(project, path):
    """The text of a knowledge file, or None."""
    data = project.workspace.store.snapshot().read(path)
    return None if data is None else data.decode()


def configure(project, table, **values):
    """Set keys of one table of `orchestrator.toml`, such as "memory" or "repos.shop"."""
    import tomlkit

    document = target = tomlkit.parse(stored(project, "orchestrator.toml"))
    for name in table.split("."):
        target = target.setdefault(name, {})
    target.update(values)
    put(project, {"orchestrator.toml": tomlkit.dumps(document)})


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)
