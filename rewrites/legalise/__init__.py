"""Input dialects to `core`."""
