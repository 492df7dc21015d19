"""Paddle's `pd_op` dialect, made from the declarations in YAML that lie beside this file."""
