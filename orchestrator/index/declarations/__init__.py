"""Readers for languages with no usable grammar. Each finds the declarations, and reads no expression."""
