"""Named arrays in `.npz` and `.safetensors` files. Nothing is ever unpickled."""

from __future__ import annotations

import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, TypeAlias

import numpy as np
import numpy.typing as npt

from .. import limits
from ..errors import Error
from ..files import Bytes, map_file, refuse_lfs_pointer

Arrays: TypeAlias = dict[str, npt.NDArray[Any]]

_SAFETENSORS_DTYPES = {
    "BOOL": np.dtype(bool),
    **{f"I{n}": np.dtype(f"<i{n // 8}") for n in (8, 16, 32, 64)},
    **{f"U{n}": np.dtype(f"<u{n // 8}") for n in (8, 16, 32, 64)},
    **{f"F{n}": np.dtype(f"<f{n // 8}") for n in (16, 32, 64)},
}
_SAFETENSORS_NAMES = {dtype: name for name, dtype in _SAFETENSORS_DTYPES.items()}
_MOST_HEADER_BYTES = 100_000_000
_DAMAGED_ZIP = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    OverflowError,
    ValueError,
    RuntimeError,
    SyntaxError,
    TokenError,
)


def read_weights(path: Path) -> Arrays:
    """By its contents rather than its name, which a download cache may have replaced."""
    head = bytes(map_file(path)[:64])
    refuse_lfs_pointer(path, head)
    if path.suffix == ".npz" or (head.startswith(b"PK") and head[8:9] != b"{"):
        return read_npz(path)
    if path.suffix == ".safetensors" or head[8:9] == b"{":
        return read_safetensors(path)
    if path.suffix == ".params":
        from .relay.params import read_params

        return dict(read_params(path))
    raise Error(
        "this is not a weights file that fits the model",
        str(path),
        help="give an .npz, .safetensors or .params file, or .pdiparams for a Paddle model",
    )


def read_npz(path: Path) -> Arrays:
    try:
        with zipfile.ZipFile(BytesIO(map_file(path))) as archive:
            return {
                member.filename.removesuffix(".npy"): _read_member(path, archive, member)
                for member in archive.infolist()
            }
    except _DAMAGED_ZIP as failure:
        raise Error(
            f"this is not a whole .npz file: {failure}",
            str(path),
            help="write it with numpy.savez(path, name=array, ...)",
        ) from None


def _read_member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> npt.NDArray[Any]:
    with archive.open(member) as file:
        shape, dtype = _npy_header(file)
        if dtype.kind not in "biuf":
            message = f"{member.filename} holds {dtype} values; only numbers are read"
            raise Error(message, str(path))
        limits.check_tensor(shape, dtype.itemsize, str(path))
        if math.prod(shape) * dtype.itemsize > member.file_size:
            raise ValueError(f"{member.filename} is shorter than its shape {list(shape)}")
        file.seek(0)
        array = np.lib.format.read_array(file, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy = np.lib.format
    is_first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
    return shape, dtype


def npz_bytes(arrays: Mapping[str, npt.NDArray[Any]]) -> bytes:
    """Unlike `numpy.savez`, this takes any name, `file` included."""
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)
    return buffer.getvalue()


def read_safetensors(path: Path) -> Arrays:
    """The arrays are mapped from the file. bfloat16 is widened to float32."""
    data = map_file(path)
    size = int.from_bytes(data[:8], "little")
    try:
        if size > min(len(data) - 8, _MOST_HEADER_BYTES):
            raise ValueError("its header is longer than the file")
        entries = json.loads(bytes(data[8 : 8 + size]))
        entries.pop("__metadata__", None)
        return {name: _tensor(path, name, data[8 + size :], **e) for name, e in entries.items()}
    except (ValueError, TypeError, AttributeError, RecursionError) as failure:
        raise Error(f"this is not a whole .safetensors file: {failure}", str(path)) from None


def _tensor(
    path: Path, name: str, data: memoryview, dtype: str, shape: list[int], data_offsets: list[int]
) -> npt.NDArray[Any]:
    stored = _SAFETENSORS_DTYPES.get("U16" if dtype == "BF16" else dtype)
    if stored is None:
        raise Error(f"{name} has the dtype {dtype}, which is not supported", str(path))
    start, end = data_offsets
    if not all(type(n) is int and n >= 0 for n in (*shape, start, end)):
        raise ValueError(f"{name} has the shape {shape} and the offsets {data_offsets}")
    limits.check_tensor(shape, stored.itemsize, str(path))
    if end > len(data) or end - start != math.prod(shape) * stored.itemsize:
        raise ValueError(f"the bytes of {name} are cut short or do not fit its shape {shape}")
    array = np.frombuffer(data[start:end], stored).reshape(shape)
    if dtype == "BF16":
        widened = array.astype(np.uint32)
        widened <<= 16
        return widened.view(np.float32)
    return array if array.flags.aligned else array.copy()


def safetensors_pieces(arrays: Mapping[str, npt.NDArray[Any]]) -> Iterator[Bytes]:
    # Widest first, so that every array is aligned with no padding between them.
    ordered = sorted(arrays.items(), key=lambda item: -item[1].itemsize)
    entries: dict[str, object] = {}
    offset = 0
    for name, array in ordered:
        entries[name] = {
            "dtype": _SAFETENSORS_NAMES[array.dtype],
            "shape": array.shape,
            "data_offsets": (offset, offset := offset + array.nbytes),
        }
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    yield len(header).to_bytes(8, "little") + header
    for _, array in ordered:
        yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
