"""Relay's files: text, `save_json` graphs and `.params`."""
