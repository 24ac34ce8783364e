"""Inheritance: copies of other knowledge repositories' rules, skills and facts."""
