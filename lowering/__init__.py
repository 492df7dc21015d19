"""Kernels to loops, and loops to the `llvm` dialect."""
