"""The built-in front ends, each gathered into a `Plugin`."""
