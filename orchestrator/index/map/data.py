"""Parsed manifests, in which anything may be missing or of the wrong type."""

import json
import re
import tomllib
from collections.abc import Callable

#: Bounds the work, since YAML aliases can make a small file expand hugely.
_MAX_CHILDREN = 300


class Data:
    """A value in a manifest. What is absent, or not of the type asked for, reads as empty."""

    def __init__(self, value: object = None) -> None:
        self._value = value

    def __bool__(self) -> bool:
        return self._value is not None

    def __getitem__(self, key: str) -> "Data":
        return Data(self._value.get(key) if isinstance(self._value, dict) else None)

    @property
    def text(self) -> str:
        return self._value.strip() if isinstance(self._value, str) else ""

    def table(self) -> "dict[str, Data]":
        pairs = list(self._value.items()) if isinstance(self._value, dict) else []
        return {str(key): Data(value) for key, value in pairs[:_MAX_CHILDREN]}

    def each(self) -> "list[Data]":
        """The items of a list. Any other value is its own only item."""
        if isinstance(self._value, list):
            return [Data(item) for item in self._value[:_MAX_CHILDREN]]
        return [self] if self else []

    def strings(self) -> list[str]:
        return [item.text for item in self.each() if item.text]


def _parsed(parse: Callable[[str], object], text: str, error: type[Exception] = ValueError) -> Data:
    try:
        return Data(parse(text))
    except (error, ValueError, RecursionError):
        return Data()


def from_json(text: str) -> Data:
    return _parsed(json.loads, text)


def from_toml(text: str) -> Data:
    return _parsed(tomllib.loads, text)


def from_yaml(text: str) -> Data:
    if not text:
        return Data()
    import yaml

    return _parsed(lambda source: yaml.load(source, yaml.CBaseLoader), text, yaml.YAMLError)


def from_ini(text: str) -> Data:
    if not text:
        return Data()
    import configparser

    def parse(source: str) -> object:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(source)
        return {section: dict(parser[section]) for section in parser.sections()}

    return _parsed(parse, text, configparser.Error)


def first_match(pattern: str, text: str) -> str:
    """The pattern's group, for manifests that are programs and cannot be parsed as data."""
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else ""
