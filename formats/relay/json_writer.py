"""Write graphs that TVM's `load_json` reads."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Any

from ...dialects.relay.attributes import IN_PLACE, Kind
from ...dialects.relay.expressions import (
    Call,
    Constant,
    Expr,
    Function,
    GlobalVar,
    If,
    Let,
    Op,
    Tuple,
    TupleGetItem,
    Var,
)
from ...dialects.relay.module import IRModule
from ...dialects.relay.objects import SourceName, Span
from ...dialects.relay.traversal import post_order
from ...dialects.relay.types import AnyDim, FuncType, TensorType, TupleType
from ...errors import Error
from .params import encode_tensor

_TVM_VERSION = "0.19.0"


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = [{"type_key": ""}]
        self.tensors: list[str] = []
        self.written: dict[object, int] = {}

    def _add(self, key: str, **parts: Any) -> int:
        self.nodes.append({"type_key": key, **{k: v for k, v in parts.items() if v}})
        return len(self.nodes) - 1

    def _record(self, key: str, /, **fields: object) -> int:
        return self._add(key, attrs={name: str(fields[name]) for name in sorted(fields)})

    def _text(self, key: str, text: str) -> int:
        if text.isascii() and text.isprintable():
            return self._add(key, repr_str=text)
        return self._add(key, repr_b64=base64.b64encode(text.encode()).decode())

    def _all(self, **fields: object) -> dict[str, int]:
        return {name: self.write(value) for name, value in fields.items()}

    def write(self, value: Any) -> int:
        match value:
            case None:
                return 0
            case Expr():
                return self._expression(value)
            case AnyDim():
                return self._record("tir.Any", dtype="int32", span=0)
            case int():
                wide = "int32" if abs(value) < 2**31 else "int64"
                dtype = "bool" if isinstance(value, bool) else wide
                return self._record("IntImm", dtype=dtype, span=0, value=int(value))
            case float():
                return self._record("FloatImm", dtype="float32", span=0, value=value)
            case str():
                return self._text("runtime.String", value)
            case list() | tuple():
                return self._add("Array", data=[self.write(item) for item in value])
            case Mapping() if all(isinstance(key, str) for key in value):
                return self._add("Map", keys=list(value), data=[*map(self.write, value.values())])
            case Mapping():
                return self._add(
                    "Map", data=[self.write(x) for pair in value.items() for x in pair]
                )
            case IRModule():
                return self._module(value)
            case _ if value not in self.written:
                self.written[value] = self._shared_value(value)
        return self.written[value]

    def _shared_value(self, value: object) -> int:
        match value:
            case SourceName():
                return self._text("SourceName", value.name)
            case Span():
                fields = {**vars(value), "source_name": self.write(value.source_name)}
                return self._record("Span", **fields)
            case TensorType():
                shape = self.write(value.shape)
                return self._record("relay.TensorType", dtype=value.dtype, shape=shape, span=0)
            case TupleType():
                return self._record("TupleType", fields=self.write(value.fields), span=0)
            case FuncType():
                fields = self._all(arg_types=value.arg_types, ret_type=value.ret_type)
                fields |= self._all(type_constraints=(), type_params=())
                return self._record("FuncType", span=0, **fields)
            case _:
                raise Error(f"a {type(value).__name__} cannot be saved as JSON")

    def _module(self, module: IRModule) -> int:
        fields = self._all(
            functions=module.functions,
            global_var_map_={var.name_hint: var for var in module.get_global_vars()},
            global_infos={},
            global_type_var_map_={},
            type_definitions={},
        )
        sources = self._record("SourceMap", source_map=self.write({}))
        return self._record("IRModule", attrs=self._dict_attrs({}), source_map=sources, **fields)

    def _dict_attrs(self, attrs: Mapping[str, Any]) -> int:
        return self._record("DictAttrs", __dict__=self.write(attrs))

    def _expression(self, root: Expr) -> int:
        if self._key(root) not in self.written:
            for node in post_order(root):
                if self._key(node) not in self.written:
                    self.written[self._key(node)] = self._one_expression(node)
        return self.written[self._key(root)]

    @staticmethod
    def _key(node: Expr) -> object:
        """TVM tells global variables apart by identity, and we by name."""
        return ("@", node.name_hint) if isinstance(node, GlobalVar) else node

    def _one_expression(self, node: Expr) -> int:
        key = f"relay.{type(node).__name__}"
        fields: dict[str, int]
        match node:
            case Op():
                return self._text("Op", node.name)
            case GlobalVar():
                key, fields = "GlobalVar", self._all(name_hint=node.name_hint, struct_info_=None)
            case Var():
                name = self._record("relay.Id", name_hint=self.write(node.name_hint))
                fields = {"vid": name, "type_annotation": self.write(node.type_annotation)}
            case Constant():
                fields = {"data": len(self.tensors)}
                self.tensors.append(base64.b64encode(encode_tensor(node.data.array)).decode())
            case Call():
                fields = self._all(op=node.op, args=node.args, type_args=())
                fields["attrs"] = self._call_attrs(node)
            case Tuple():
                fields = self._all(fields=node.fields)
            case TupleGetItem():
                fields = {"index": node.index, "tuple_value": self.write(node.tuple_value)}
            case Let():
                fields = self._all(var=node.var, value=node.value, body=node.body)
            case If():
                names = ("cond", "true_branch", "false_branch")
                fields = self._all(**dict(zip(names, node.children, strict=True)))
            case Function():
                fields = self._all(params=node.params, body=node.body, ret_type=node.ret_type)
                fields |= {
                    "type_params": self.write(()),
                    "attrs": self._dict_attrs(node.attrs.plain),
                }
            case _:
                raise Error(f"a {type(node).__name__} cannot be saved as JSON")
        common = self._all(_checked_type_=node._checked_type_, span=node.span, virtual_device_=None)
        return self._record(key, **common, **fields)

    def _call_attrs(self, call: Call) -> int:
        if call.attrs is None:
            return 0
        schema, operands = call.op.operator.schema, iter(call.args)
        fields: dict[str, object] = {}
        for name, field in schema.fields.items():
            value = next(operands) if field.kind is Kind.OPERAND else call.plain_attrs.get(name)
            if field.kind in IN_PLACE:
                fields[name] = int(value) if isinstance(value, bool) else value
            elif field.kind is Kind.SECTIONS:
                fields[name] = self._boxed(value)
            elif field.kind is Kind.DEVICE:
                cpu = {"device_type_int": 1, "virtual_device_id": 0, "target": 0}
                fields[name] = self._record("VirtualDevice", memory_scope=self.write(""), **cpu)
            else:
                fields[name] = self.write(value)
        return self._record(schema.type_key, **fields)

    def _boxed(self, value: Any) -> int:
        if isinstance(value, tuple):
            return self._add("Array", data=[self._boxed(item) for item in value])
        return self._text("runtime.BoxInt", str(value))


def save_json(value: object) -> str:
    writer = _Writer()
    root = writer.write(value)
    nodes = ",\n".join(f"    {json.dumps(node)}" for node in writer.nodes)
    return (
        f'{{\n  "root": {root},\n  "nodes": [\n{nodes}\n  ],\n'
        f'  "b64ndarrays": {json.dumps(writer.tensors)},\n'
        f'  "attrs": {{"tvm_version": "{_TVM_VERSION}"}}\n}}\n'
    )
