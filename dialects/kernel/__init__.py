"""Kernels: groups of `core` ops that run in one loop nest, and the algebra of their indices."""
