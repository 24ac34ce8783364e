"""Search over memories: ranking by words, anchors and vectors."""
