"""Paddle 3's files: the JSON program, its parameters, and its printed text."""
