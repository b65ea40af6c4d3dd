"""One function for each command. Each checks its input first, and only then imports what is slow to load."""
