"""Passes that leave a program in Relay."""
