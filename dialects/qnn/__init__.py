"""The `qnn` dialect: Relay's quantised operators, which are declared beside the others."""

from xdsl.ir import Dialect

from ..relay.ops import OPS

QNN = Dialect("qnn", [op for op in OPS.values() if op.name.startswith("qnn.")], [])
