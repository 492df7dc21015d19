"""Passes that leave a program in `pd_op`."""
