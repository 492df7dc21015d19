"""A random program that has the shape of a rule's source, built from its leaves up."""

from __future__ import annotations

import typing
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, cast

import numpy as np
from xdsl.dialects import builtin, func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter

from ...dialects.core import ops
from ...dialects.core.builder import Builder, Value
from ...dialects.core.sampling import Draw
from ...dialects.declared import REQUIRED
from ...dialects.shapes import Array, Spec, element_type, type_of
from ...errors import Error
from ..context import CompileContext
from ..language import arith
from ..language.bindings import Bindings
from ..language.definition import Rule
from ..language.instantiate import class_of, make_op
from ..language.meanings import defaults_of, describe, meaning_of
from ..language.terms import AttrVariable, Call, Many, Tensor, Variable
from ..legalise.driver import Legaliser, Lowered, table_for


class Program:
    """`given` holds a `Spec`, an array or a plain value for some of the rule's parameters."""

    def __init__(
        self,
        ctx: CompileContext,
        rule: Rule,
        draw: Draw,
        given: Mapping[str, Any],
        values: Callable[[Spec], Array],
    ) -> None:
        self.ctx, self.rule, self.draw, self.given, self.values = ctx, rule, draw, given, values
        self.block = Block()
        self.bound: dict[Any, Any] = {}

    def build(self) -> ModuleOp:
        for call in self.rule.calls:
            self._add(call)
        results = [self.bound[root] for root in self.rule.source]
        self.block.add_op(func.ReturnOp(*results))
        types = self.block.arg_types, [result.type for result in results]
        return ModuleOp([func.FuncOp("main", types, Region(self.block))])

    def _add(self, call: Call) -> None:
        op, draw = class_of(call, self.ctx), self.draw
        meaning = meaning_of(op)
        terms = self._expanded(call)
        draw.arity, draw.attrs = len(terms), self._known_attrs(call, op)
        if call.name == "arith.constant":
            return self._add_number(call)
        draw.operands = {
            index: spec for index, term in enumerate(terms) if (spec := self._spec(term))
        }
        if meaning.sample is None:
            self._perhaps_per_channel()
        (meaning.sample or ops.CoreOp.sample)(draw)
        attrs = self._bind_attrs(call, op)
        operands = [self._operand(term, i, meaning.scalar) for i, term in enumerate(terms)]
        if meaning.infer is not None:
            spec = meaning.infer(*map(describe, operands), **attrs)
            type = element_type(spec.dtype) if meaning.scalar else type_of(spec)
            self.block.add_op(made := make_op(op, operands, attrs, [type]))
        else:
            made = make_op(op, operands, attrs, [builtin.NoneType()] * len(call.results))
            self.block.add_op(made)
            self._infer_by_legalising(made)
        self.bound.update(zip(call.results, made.results, strict=True))

    def _perhaps_per_channel(self) -> None:
        """The later operands of norms and biases are vectors, which chance would seldom draw."""
        draw = self.draw
        first, free = draw.operands.get(0), set(range(draw.arity)) - draw.operands.keys()
        if first is not None and first.rank > 1 and free and draw.chance(0.4):
            vector = Spec((first.shape[draw.choice([1, 1, -1])],), first.dtype)
            draw.operands |= dict.fromkeys(free, vector)

    def _add_number(self, call: Call) -> None:
        number = self.draw.attr("value", self.draw.choice([0, 1, 3, 0.0, 1.0, 2.5]))
        self._bind_attrs(call, class_of(call, self.ctx))
        dtype = self.draw.dtype("f" if isinstance(number, float) else "i")
        self.bound[call.results[0]] = self._constant(np.asarray(number).astype(dtype), scalar=True)

    def _expanded(self, call: Call) -> list[Any]:
        """The operands, with a group's members spelled out and absent ones left off."""
        terms: list[Any] = []
        for term in call.operands:
            if isinstance(term, Many):
                count = self.draw.random.randint(len(call.operands) == 1, 2)
                members = self.given.get(term.name, [None] * count)
                fresh = [Variable(f"{term.name}{i}") for i in range(len(members))]
                self.given = {
                    **dict(zip((v.name for v in fresh), members, strict=True)),
                    **self.given,
                }
                terms += self.bound.setdefault(term, fresh)
            elif isinstance(term, Variable) and term.optional and self._is_absent(term):
                break
            else:
                terms.append(term)
        return terms

    def _is_absent(self, term: Variable) -> bool:
        if term.name in self.given:
            return self.given[term.name] is None
        return term not in self.bound and self.draw.chance(0.4)

    def _spec(self, term: Any) -> Spec | None:
        if isinstance(term, Tensor) and term in self.bound:
            spec = describe(self.bound[term])
            return spec if isinstance(spec, Spec) else Spec((), self.draw.floats)
        given = self.given.get(term.name) if isinstance(term, Variable) else None
        return given if given is None or isinstance(given, Spec) else describe(np.asarray(given))

    def _known_attrs(self, call: Call, op: type[Operation]) -> dict[str, Any]:
        known: dict[str, Any] = {}
        if call.rest is None:
            defaults = defaults_of(op).items()
            known = {k: v for k, v in defaults if v is not REQUIRED and k not in call.attrs}
        for key, term in [*call.attrs.items(), (None, call.rest)]:
            if isinstance(term, AttrVariable) and term.name in self.given:
                self.bound.setdefault(term, self.given[term.name])
            if isinstance(term, AttrVariable) and term not in self.bound:
                continue
            try:
                value = Bindings(self.bound).plain(term)
            except (KeyError, AttributeError):
                continue
            known |= {key: value} if key is not None else value or {}
        return known

    def _bind_attrs(self, call: Call, op: type[Operation]) -> dict[str, Any]:
        attrs = self.draw.attrs
        for key, term in call.attrs.items():
            if isinstance(term, AttrVariable):
                if key not in attrs:
                    attrs[key] = self._guess(term, defaults_of(op).get(key, REQUIRED))
                self.bound.setdefault(term, attrs[key])
        if call.rest is not None:
            self.bound.setdefault(call.rest, {k: attrs[k] for k in attrs if k not in call.attrs})
        return attrs

    def _guess(self, term: AttrVariable, default: Any) -> Any:
        """A value of the annotated type, for an attribute that no `sample` draws."""
        draw, rank = self.draw, self.draw.rank
        guesses: dict[Any, list[Any]] = {
            bool: [False, True],
            int: [draw.random.randint(-rank, rank)],
            float: [0.5, 2.0, 0.125, -1.5, 0.0, 1.0],
            tuple: [draw.axes(rank), tuple(draw.random.sample(range(rank), rank)), draw.shape()],
            np.dtype: [draw.any_dtype()],
        }
        options = guesses.get(typing.get_origin(term.holds) or term.holds, [])
        if default is not REQUIRED and (not options or draw.chance(0.3)):
            return default
        if not options:
            raise Error(f"nothing draws a value for {term.name}")
        return draw.choice(options)

    def _operand(self, term: Any, index: int, scalar: bool) -> SSAValue:
        if isinstance(term, Tensor) and term in self.bound:
            return self.bound[term]
        spec = self.draw.tensor(index)
        if not isinstance(term, Variable):
            with np.errstate(all="ignore"):
                filling = np.asarray(term).astype(spec.dtype)
            return self._constant(np.broadcast_to(filling, spec.shape), scalar)
        given = self.given.get(term.name)
        if given is not None and not isinstance(given, Spec):
            value = self._constant(np.asarray(given), scalar)
        elif term.constant:
            value = self._constant(self._repeating(spec), scalar)
        else:
            type = element_type(spec.dtype) if scalar else type_of(spec)
            value = self.block.insert_arg(type, len(self.block.args))
        value.name_hint = term.name if term.name.isascii() else None
        self.bound[term] = value
        return value

    def _repeating(self, spec: Spec) -> Array:
        """A constant that varies along all axes, the last, none, or some."""
        draw, everything = self.draw, range(spec.rank)
        some = [(), draw.axes(spec.rank), (draw.axis(spec.rank),)]
        varying = draw.choice([everything] * 3 + [everything[-1:]] * 3 + some)
        stored = tuple(n if axis in varying else 1 for axis, n in enumerate(spec.shape))
        return np.broadcast_to(self.values(Spec(stored, spec.dtype)), spec.shape)

    def _constant(self, array: Array, scalar: bool) -> SSAValue:
        if scalar:
            made = arith.constant(array.item(), element_type(array.dtype))
        elif self.rule.dialects == {"core"}:
            return Builder(self.block).place(array, builtin.UNKNOWN_LOC)
        else:
            made = ops.ConstantOp.of((), {"value": np.array(array)})
        self.block.add_op(made)
        return made.results[0]

    @cached_property
    def _legaliser(self) -> Legaliser:
        return Legaliser(Block(), table_for(self.ctx, self.rule.dialects))

    def _infer_by_legalising(self, op: Operation) -> None:
        legaliser = self._legaliser
        if op.name not in legaliser.table:
            raise Error(f"{op.name} has no meaning: neither `evaluate` nor a legalisation")
        for value in op.operands:
            if value in legaliser.lowered:
                continue
            if isinstance(value.owner, ops.ConstantOp):
                legaliser.legalise(value.owner)
            else:
                stand_in = legaliser.block.insert_arg(value.type, 0)
                legaliser.lowered[value] = legaliser.value(stand_in)
        legaliser.legalise(op)
        for result in op.results:
            lowered = legaliser.lowered[result]
            typed = Rewriter.replace_value_with_new_type(result, _type_of(lowered))
            legaliser.lowered[typed] = lowered


def _type_of(lowered: Lowered) -> Attribute:
    if lowered is None:
        return builtin.NoneType()
    if isinstance(lowered, Value):
        return type_of(lowered.spec)
    return builtin.TupleType(builtin.ArrayAttr(cast(Any, [_type_of(each) for each in lowered])))
