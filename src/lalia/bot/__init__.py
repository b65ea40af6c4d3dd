"""A built bot: its folder, and how it generates, retrieves, scores and chooses replies."""
