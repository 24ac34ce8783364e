"""Curation orders: the work that is prepared for an agent, and the checking of its result."""
