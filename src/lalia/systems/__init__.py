"""Published systems, each a model and its stages on the one trainer."""
