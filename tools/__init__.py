"""The `anchorfuse` and `anchorfuse-opt` commands."""
