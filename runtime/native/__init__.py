"""The native runtime, generated like the kernels: threads, contexts and the entry points.

It needs nothing but the C library, and runs on the architecture's baseline instruction set.
"""
