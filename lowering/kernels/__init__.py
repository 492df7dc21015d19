"""The templates that turn a kernel into loops."""
