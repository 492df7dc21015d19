"""A dialect of one op, with a rule on it and a rule on `arith`.

anchorfuse-opt --plugin examples/toy_dialect.py --rules examples/toy_dialect.py --check-rules
"""

from xdsl.ir import Dialect

from anchorfuse.extend import (
    Array,
    Attr,
    CoreOp,
    Draw,
    Plugin,
    Rewrite,
    Spec,
    Tensor,
    core_op,
    op,
    require,
    rewrite,
    rule,
)


@core_op
class RollOp(CoreOp):
    """Element `i` of a vector moves to `i + by`, around the end."""

    name = "toy.roll"

    @staticmethod
    def infer(x: Spec, *, by: int) -> Spec:
        require(x.rank == 1 and x.size > 0, f"toy.roll takes a vector, not {x}")
        return x

    @staticmethod
    def evaluate(x: Array, *, by: int) -> Array:
        return x[[(i - by) % len(x) for i in range(len(x))]]

    @staticmethod
    def sample(draw: Draw) -> None:
        draw.tensor(0, shape=(draw.size(),))
        draw.attr("by", draw.random.randint(-5, 5))


roll = op(RollOp)


@rule
def merge_rolls(x: Tensor, m: Attr[int], n: Attr[int]) -> Rewrite:
    """Two rolls are one."""
    return rewrite(roll(roll(x, by=m), by=n), to=roll(x, by=m + n))


@rule
def add_then_subtract(x: Tensor, y: Tensor) -> Rewrite:
    """(x + y) - y = x, as integers wrap"""
    return rewrite(op("arith.subi")(op("arith.addi")(x, y), y), to=x)


PLUGIN = Plugin("toy", dialects={"toy": lambda: Dialect("toy", [RollOp])})
