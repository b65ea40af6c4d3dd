"""`lalia build`: from dialogues to a bot and its report."""
