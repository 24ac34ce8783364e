"""The program's version, and the newest repository format that it understands."""

__version__ = "2.0.0"
FORMAT = 2
