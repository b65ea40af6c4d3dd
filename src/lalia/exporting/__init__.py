"""A bot's generator in the forms that other runtimes read."""
