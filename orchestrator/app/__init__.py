"""Use cases that span layers."""
