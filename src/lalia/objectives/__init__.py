"""What a model learns: one loss a file."""
