"""What ops are: the input dialects, `core` and `kernel`."""
