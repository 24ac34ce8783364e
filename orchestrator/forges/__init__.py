"""What forges and trackers say, as a few plain values. Nothing here writes, or reads the environment."""
