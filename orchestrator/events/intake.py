"""Where an event comes from: a webhook's body, or the CI job that this runs in."""

from collections.abc import Mapping
from pathlib import Path

from orchestrator import limits
from orchestrator.errors import BadInput
from orchestrator.events import github, gitlab
from orchestrator.events.model import Event
from orchestrator.text import decoding


def from_payload(payload: object, origin: str, name: str = "") -> Event:
    """`origin` is what messages call the payload, and `name` GitHub's name for the event, if known."""
    if not isinstance(payload, dict):
        raise BadInput(f"{origin} is not a JSON object. Pass the body of a GitHub or GitLab webhook.")
    if "object_kind" in payload:
        return gitlab.from_payload(payload, origin)
    return github.from_payload(payload, origin, name)


def from_job(variables: Mapping[str, str]) -> Event:
    if path := variables.get("GITHUB_EVENT_PATH"):
        return from_payload(_read(path), path, variables.get("GITHUB_EVENT_NAME", ""))
    # GitLab keeps here the body of a webhook that triggered the pipeline.
    if path := variables.get("TRIGGER_PAYLOAD"):
        return from_payload(_read(path), path)
    if variables.get("GITLAB_CI") or variables.get("CI_PROJECT_URL"):
        return gitlab.from_variables(variables)
    raise BadInput(
        "There is no event: this is neither a GitHub Actions nor a GitLab CI job. "
        "Pass a webhook's body with --payload, or run `orchestrator index update`."
    )


def job_folder(variables: Mapping[str, str]) -> Path | None:
    """Where the CI job has its checkout, if it made one."""
    folder = variables.get("GITHUB_WORKSPACE") or variables.get("CI_PROJECT_DIR")
    return Path(folder) if folder and Path(folder, ".git").exists() else None


def _read(path: str) -> object:
    return decoding.parse_json(decoding.read_file(Path(path), limits.EVENT_BYTES), path)
