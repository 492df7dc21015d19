"""ONNX's tensors and types as arrays and IR types, and back."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import TensorType, UnrankedTensorType
from xdsl.ir import Attribute

from ...extend import (
    OPEN,
    Array,
    DType,
    Error,
    Spec,
    dtype_of,
    element_type,
    file_exists,
    is_static,
    limits,
    map_file,
    spec_of,
    type_of,
)
from .dialect import UNKNOWN
from .package import GraphProto, SparseTensorProto, TensorProto, TypeProto
from .wire import IN_FILE

DTYPES: dict[int, DType] = {
    TensorProto.DataType.Value(name.upper()): np.dtype("float32" if name == "float" else name)
    for name in (
        "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float double".split()
    )
}
_CODES = {dtype: code for code, dtype in DTYPES.items()}
_FIELDS = {"float32": "float_data", "int32": "int32_data", "int64": "int64_data"}
_MOST_SPARSE_ELEMENTS = 2**28


def type_name(code: int) -> str:
    known = code in TensorProto.DataType.values()
    return TensorProto.DataType.Name(code).lower() if known else f"number {code}"


def dtype_for(code: int) -> DType:
    if code not in DTYPES:
        raise Error(f"the element type {type_name(code)} is not supported")
    return DTYPES[code]


def widened_dtype(code: int) -> DType:
    """The dtype that holds a constant of any number type exactly, int4 and float8 included."""
    name = type_name(code)
    if code not in DTYPES:
        for prefix, wide in (("int", "i1"), ("uint", "u1"), ("float", "f4"), ("bfloat", "f4")):
            if name.startswith(prefix):
                return np.dtype(wide)
    return dtype_for(code)


def ir_type(proto: TypeProto | None) -> Attribute:
    if proto is None or (tensor := proto.tensor_type).elem_type not in DTYPES:
        return UNKNOWN
    dtype = DTYPES[tensor.elem_type]
    if not tensor.HasField("shape"):
        return UnrankedTensorType(element_type(dtype))
    dims = (max(d.dim_value, OPEN) if d.HasField("dim_value") else OPEN for d in tensor.shape.dim)
    return type_of(Spec(tuple(dims), dtype))


def type_proto(type: Attribute, dim_names: tuple[str, ...] = ()) -> TypeProto:
    proto = TypeProto()
    if isinstance(type, UnrankedTensorType):
        proto.tensor_type.elem_type = _CODES[dtype_of(type.element_type)]
    elif isinstance(type, TensorType):
        spec, names = spec_of(type), dict(enumerate(dim_names))
        proto.tensor_type.elem_type = _CODES[spec.dtype]
        proto.tensor_type.shape.SetInParent()
        for axis, n in enumerate(spec.shape):
            dim = proto.tensor_type.shape.dim.add()
            if not is_static([n]):
                dim.dim_param = names.get(axis) or str(n)
            elif n != OPEN:
                dim.dim_value = n
            elif names.get(axis):
                dim.dim_param = names[axis]
    return proto


def initialisers_of(graph: GraphProto) -> list[tuple[str, int, TensorProto | SparseTensorProto]]:
    """Each one's name, element type and contents, whether it is dense or sparse.

    Of several with one name the last counts, as in ONNX Runtime.
    """
    dense = [(each.name, each.data_type, each) for each in graph.initializer]
    sparse = [(each.values.name, each.values.data_type, each) for each in graph.sparse_initializer]
    return list({each[0]: each for each in [*dense, *sparse]}.values())


def _contents(tensor: TensorProto) -> Array:
    dtype = DTYPES.get(tensor.data_type)
    if dtype is not None and not tensor.HasField("segment"):
        if tensor.HasField("raw_data"):
            return np.frombuffer(tensor.raw_data, dtype).reshape(tensor.dims)
        if dtype.name in _FIELDS:
            return np.array(getattr(tensor, _FIELDS[dtype.name]), dtype).reshape(tensor.dims)
    from onnx import numpy_helper  # Slow to import, and needed only for packed types.

    return numpy_helper.to_array(tensor)


@dataclass
class Storage:
    """Where tensors' contents lie: in the model's own bytes, or in files beside it."""

    path: Path | None = None
    contents: bytes = b""
    _mapped: dict[Path, Array] = field(default_factory=dict[Path, Array])

    def array(self, tensor: TensorProto | SparseTensorProto) -> Array:
        if isinstance(tensor, SparseTensorProto):
            return self._dense(tensor)
        dtype, shape = widened_dtype(tensor.data_type), tuple(tensor.dims)
        limits.check_tensor(shape, dtype.itemsize)
        try:
            if min(shape, default=0) < 0:
                raise ValueError("a size is negative")
            if (raw := self._raw(tensor)) is not None:
                if tensor.data_type in DTYPES and dtype.kind != "b":
                    return raw.view(dtype).reshape(shape)
                tensor = TensorProto(dims=shape, data_type=tensor.data_type, raw_data=raw.tobytes())
            array = _contents(tensor)
        except (ValueError, TypeError) as error:
            raise Error(
                f"the contents of tensor {tensor.name!r} are not {Spec(shape, dtype)}: {error}"
            ) from None
        # Any byte but 0 is true in a file, while compiled code expects 1.
        return (array.view(np.uint8) if dtype.kind == "b" else array).astype(dtype, copy=False)

    def _dense(self, sparse: SparseTensorProto) -> Array:
        values, indices = self.array(sparse.values), self.array(sparse.indices)
        if not 0 <= math.prod(sparse.dims) <= _MOST_SPARSE_ELEMENTS:
            raise Error(f"the sparse tensor {sparse.values.name!r} is too large to make dense")
        try:
            array = np.zeros(tuple(sparse.dims), values.dtype)
            flat = indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, array.shape)
            array.flat[flat] = values
        except (ValueError, TypeError, IndexError) as error:
            raise Error(f"the sparse tensor {sparse.values.name!r} is damaged: {error}") from None
        return array

    def _raw(self, tensor: TensorProto) -> Array | None:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        if IN_FILE in entries:
            start, end = map(int, entries[IN_FILE].split(":"))
            return np.frombuffer(self.contents, np.uint8)[start:end]
        if tensor.data_location != TensorProto.EXTERNAL:
            return None
        location = entries.get("location", "")
        whole, offset = self._map(location), int(entries.get("offset") or 0)
        if entries.get("length"):
            length = int(entries["length"])
        elif tensor.data_type in DTYPES:
            length = math.prod(tensor.dims) * DTYPES[tensor.data_type].itemsize
        else:
            length = len(whole) - offset
        if min(offset, length) < 0 or offset + length > len(whole):
            raise Error(
                f"tensor {tensor.name!r} needs bytes {offset} to {offset + length} of the external "
                f"data file {location!r}, which has {len(whole)}"
            )
        return whole[offset : offset + length]

    def _map(self, location: str) -> Array:
        if self.path is None:
            raise Error(f"the external data file {location!r} needs a model that is a file")
        relative = Path(location.replace("\\", "/"))  # As a model saved on Windows may have it.
        # A download cache links a model and its data into one folder of blobs.
        folders = self.path.parent.resolve(), self.path.resolve().parent
        try:
            target = (folders[0] / relative).resolve()
            inside = any(target.is_relative_to(folder) for folder in folders)
            if relative.is_absolute() or not inside:
                raise Error(
                    f"the external data file {location!r} is outside the model's folder",
                    help="external data is read only from beside the model",
                )
            if ".." in relative.parts:
                relative = os.path.relpath(target, folders[0])
            path = self.path.parent / relative
            if not file_exists(path):
                raise Error(f"the external data file {location!r} is missing from beside the model")
            if target not in self._mapped:
                self._mapped[target] = np.frombuffer(map_file(path), "u1")
        except (OSError, RuntimeError) as error:
            raise Error(f"cannot read the external data file {location!r}: {error}") from None
        return self._mapped[target]
