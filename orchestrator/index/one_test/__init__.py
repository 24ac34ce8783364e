"""The command that runs one test file. The indexer stores templates, which are filled in when read."""
