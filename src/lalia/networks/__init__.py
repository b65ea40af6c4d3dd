"""The published systems' own networks."""
