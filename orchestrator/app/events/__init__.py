"""What an event does to the knowledge, whichever forge reported it."""
