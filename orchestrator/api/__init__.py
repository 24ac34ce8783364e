"""The areas of `Project`. Each method that writes makes one commit or none."""
