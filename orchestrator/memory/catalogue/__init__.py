"""The catalogue: `memory/` of one commit as a SQLite database in the cache."""
