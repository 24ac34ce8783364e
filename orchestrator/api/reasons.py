"""The reason that a caller gives for a waiver, a hand-off, a rating or a proposal."""

from orchestrator import limits
from orchestrator.text import decoding
from orchestrator.text.redaction import redact


def clean_reason(given: str) -> str:
    return " ".join(redact(decoding.clean(given, "The reason", limits.REASON_BYTES)).split())
