"""`ORCHESTRATOR_TIMEOUT`, for Git hosts, object stores and HTTP servers alike."""

import os
import re

from orchestrator.errors import BadInput


def timeout_seconds() -> float:
    """For how many seconds a remote may be silent."""
    setting = os.environ.get("ORCHESTRATOR_TIMEOUT") or "60"
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", setting) or not float(setting):
        raise BadInput(f"ORCHESTRATOR_TIMEOUT is '{setting}'. Set it to a number of seconds.")
    return float(setting)
