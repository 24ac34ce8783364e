"""A host's own limit on a package, beside the token budget."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Limit:
    size: int
    unit: Literal["bytes", "characters"]

    def measure(self, text: str) -> int:
        # Hosts written in JavaScript count UTF-16 units, so an emoji is two characters.
        return len(text.encode()) if self.unit == "bytes" else len(text.encode("utf-16-le")) // 2
