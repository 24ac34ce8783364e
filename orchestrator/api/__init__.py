"""The areas of `Project`. A write is one commit or none. Catching up and updating parents make several."""
