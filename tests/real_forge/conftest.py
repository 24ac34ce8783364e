import pytest

from tests.real_forge.gitea_server import GiteaServer
from tests.server.conftest import serve, tokens  # noqa: F401
from tests.tools import require


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    server = GiteaServer(require("gitea"), tmp_path_factory.mktemp("gitea"))
    try:
        for name in ("dev", "lead", "stranger", "reader"):
            server.add_user(name)
        server.call("admin", "POST /orgs", username="acme")
        yield server
    finally:
        server.stop()
