"""The program's version, and the newest repository format that it understands."""

__version__ = "1.1.0"
FORMAT = 1
