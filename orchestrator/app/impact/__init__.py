"""What a change to some files affects."""
