"""Relay, in two forms that convert to each other without loss.

`ops` is the xDSL dialect, which passes and rules work on. `expressions` is the graph of objects
that Relay's files and TVM's Python spelling describe.
"""
