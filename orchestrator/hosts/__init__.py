"""Agent hosts: one module for each, behind one protocol. They describe files and commands, and write none.

The configuration and the rule importer read this package, so it imports nothing heavy.
"""
