"""Use cases that span layers. Each one that writes makes one commit or none."""
