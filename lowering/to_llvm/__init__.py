"""The last rung: the tiled module in xDSL's `llvm` dialect, and its text for LLVM."""

from .module import ConvertToLLVMPass

__all__ = ["ConvertToLLVMPass"]
