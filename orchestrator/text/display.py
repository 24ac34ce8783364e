"""Short forms of text, sizes and counts, for messages and lists."""

import re
import unicodedata


def one_line(text: str, width: int) -> str:
    """`text` on one line of at most `width` characters, with no control characters."""
    if len(text) <= width and text.isprintable() and "  " not in text:
        return text.strip()
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text[: width * 20]).strip()
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def headline(text: str, width: int = 100) -> str:
    """The first line of Markdown that says something, without its heading marks."""
    lines = (re.sub(r"^\s*#+\s", "", line) for line in text.split("\n", 50))
    return one_line(next((line for line in lines if re.search(r"\w", line)), ""), width)


def slugify(text: str) -> str:
    """The anchor that GitHub gives a heading: lower case, hyphens for spaces, letters of any script."""
    kept = (c for c in text.strip().lower() if c in " -_" or unicodedata.category(c)[0] in "LMN")
    return "".join(kept).replace(" ", "-")


def human_size(size: int) -> str:
    for unit, scale in (("GiB", 1024**3), ("MiB", 1024**2), ("KiB", 1024)):
        if size >= scale:
            return f"{size / scale:.1f}".removesuffix(".0") + f" {unit}"
    return f"{size} B"


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"
