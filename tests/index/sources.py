"""What the index makes of source that is given as text."""

from orchestrator.index.extract import extract, source_text


def read(path, content):
    data = content.encode() if isinstance(content, str) else content
    return extract(path, "0" * 12, source_text(data), "source")


def names(path, content):
    return [symbol.name for symbol in read(path, content).symbols]


def spans(path, content):
    return {symbol.name: (symbol.start, symbol.end) for symbol in read(path, content).symbols}
