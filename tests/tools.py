"""Programs that only slow tests need. `make test-slow` installs them."""

import shutil

from tests.helpers import ROOT


def require(program):
    """The program's path."""
    path = shutil.which(program) or shutil.which(program, path=ROOT / ".tools" / "bin")
    assert path, f"{program} is not installed. `make test-slow` installs it."
    return path
