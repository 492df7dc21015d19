"""The version of the compiler."""

VERSION = "0.2.0"
