"""The `relay` dialect: one op for each operator, and the ops of the language around them.

Every op has one result, as every Relay expression has one value; `nn.batch_norm` and `split` give
a tuple. A type that inference has not found yet is `!relay.unknown`.
"""

from __future__ import annotations

from typing import ClassVar

from xdsl.dialects.builtin import FunctionType
from xdsl.ir import Dialect, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.traits import Commutative, IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from ...errors import Error
from ..declared import REQUIRED, DeclaredOp, declare
from .operators import OPERATORS, Operator

FUNCTION_ATTRS = "relay.attrs"
"""The attribute under which a function keeps its own, such as `Primitive`."""

_COMMUTATIVE = ("add", "multiply", "maximum", "minimum", "equal", "not_equal")


@irdl_attr_definition
class UnknownType(ParametrizedAttribute, TypeAttribute):
    name = "relay.unknown"


UNKNOWN = UnknownType()


@irdl_attr_definition
class ClosureType(ParametrizedAttribute, TypeAttribute):
    """The type of a function as a value."""

    name = "relay.fn"
    signature: FunctionType


class OperatorOp(DeclaredOp):
    """A call of one of Relay's operators."""

    OPERATOR: ClassVar[Operator]

    def verify_(self) -> None:
        operator = self.OPERATOR
        if (len(self.operands), len(self.results), len(self.regions)) != (operator.arity, 1, 0):
            raise VerifyException(f"{self.name} has {operator.arity} operands and one result")
        super().verify_()
        try:
            operator.schema.complete(self.name, self.attrs)
        except Error as error:
            raise VerifyException(error.message) from None


class LanguageOp(DeclaredOp):
    """A part of the language: tuples, bindings, branches and functions."""

    OPERANDS: ClassVar[range]
    REGIONS: ClassVar[int]

    def verify_(self) -> None:
        super().verify_()
        results = 0 if self.name == "relay.yield" else 1
        if len(self.operands) not in self.OPERANDS or len(self.results) != results:
            raise VerifyException(f"{self.name} has the wrong number of operands or results")
        ends = [region.block.last_op for region in self.regions if len(region.blocks) == 1]
        if [end and end.name for end in ends] != ["relay.yield"] * self.REGIONS:
            raise VerifyException(f"{self.name} has {self.REGIONS} regions that end in relay.yield")


def _language_op(
    name: str, doc: str, least: int, most: int | None, regions: int = 0, /, **attrs: object
) -> type[LanguageOp]:
    return declare(
        f"relay.{name}",
        attrs,
        base=LanguageOp,
        traits=(Pure(), IsTerminator()) if name == "yield" else (Pure(),),
        doc=doc,
        OPERANDS=range(least, 2**31 if most is None else most + 1),
        REGIONS=regions,
    )


TupleOp = _language_op("tuple", "A tuple of its operands.", 0, None)
FieldOp = _language_op("field", "One field of a tuple.", 1, 1, index=REQUIRED)
LetOp = _language_op("let", "Its operand, as a variable called `name`.", 1, 1, name=REQUIRED)
ScopeOp = _language_op("scope", "Its last operand, under the `let`s before that.", 1, None)
IfOp = _language_op("if", "The value of its first region or of its second.", 1, 1, 2)
FunctionOp = _language_op(
    "function",
    "A closure over its region. A recursive one takes itself as one more block argument.",
    0,
    0,
    1,
    names=(),
    recursive=False,
)
GlobalOp = _language_op("global", "The module's function called `name`.", 0, 0, name=REQUIRED)
CallOp = _language_op("call", "Its first operand, a function, applied to the others.", 1, None)
YieldOp = _language_op("yield", "The value of a region.", 1, 1)

OPS: dict[str, type[OperatorOp]] = {
    name: declare(
        operator.ir_name,
        operator.schema.defaults,
        base=OperatorOp,
        traits=(Pure(), Commutative()) if name in _COMMUTATIVE else (Pure(),),
        OPERATOR=operator,
    )
    for name, operator in OPERATORS.items()
}
"""By the operator's name in Relay, QNN's included."""

RELAY = Dialect(
    "relay",
    [
        *(op for op in OPS.values() if op.name.startswith("relay.")),
        *(TupleOp, FieldOp, LetOp, ScopeOp, IfOp, FunctionOp, GlobalOp, CallOp, YieldOp),
    ],
    [UnknownType, ClosureType],
)
