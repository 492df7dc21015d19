"""Anchorfuse: a tensor compiler."""
