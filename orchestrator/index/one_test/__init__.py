"""The command that runs one test file. The indexer finds the runners, and a reader fills one in."""
