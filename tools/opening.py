"""What the commands that run a model share: opening it, and finding its inputs."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .. import limits
from ..driver.api import compiler_for, load
from ..driver.compiler import Compiler
from ..driver.dimensions import Open
from ..driver.general import Guards, variant, with_symbols
from ..driver.hints import typical_shapes
from ..driver.model import Model, engine_of
from ..driver.ports import (
    Array,
    Port,
    Shapes,
    advice_of,
    check_inputs,
    listed,
    narrow_inputs,
)
from ..driver.variants import Variants, takes
from ..errors import Error
from ..formats.weights import read_npz
from ..runtime.image import span
from .arguments import settings_of
from .terminal import Progress, say

SEED = 0
_HALF_PRECISION_ALLOWANCE = 100
T = TypeVar("T")


def open_compiler(args: argparse.Namespace, **settings: Any) -> Compiler:
    return compiler_for(args.model, args.params, settings_of(args, observer=Progress(), **settings))


def open_library(args: argparse.Namespace) -> Model:
    flags = (
        "params",
        "rules",
        "plugin",
        "disable",
        "strict_floats",
        "cpu",
        "compare",
        "schedules",
        "state",
    )
    unfit = [f"--{flag.replace('_', '-')}" for flag in flags if getattr(args, flag, None)]
    if getattr(args, "engine", "compiled") != "compiled":
        unfit.append("--engine")
    if unfit:
        raise Error(f"a built library is already compiled, so {unfit[0]} does not apply")
    return load(args.model, args.threads, seed=getattr(args, "random_seed", None))


def random_inputs(ports: Sequence[Port]) -> dict[str, Array]:
    """Integers are 0 or 1, which suits token ids, masks and indices alike."""
    random = np.random.default_rng(SEED)
    shapes = typical_shapes(ports)
    arrays: dict[str, Array] = {}
    for port in ports:
        shape, dtype = shapes[port.name], np.dtype(port.dtype or "float32")
        try:
            arrays[port.name] = _random_array(random, shape, dtype)
        except MemoryError:
            raise limits.out_of_memory(f"input {port}", math.prod(shape) * dtype.itemsize) from None
    return arrays


def _random_array(
    random: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Array:
    if dtype.kind == "f":
        values = random.standard_normal(shape, np.float32)
    else:
        values = random.integers(0, 256 if dtype.itemsize == 1 else 2, shape, np.uint8)
    return np.asarray(values % 2 if dtype.kind == "b" else values).astype(dtype, copy=False)


def inputs_for(args: argparse.Namespace, source: Compiler | Model) -> dict[str, Array]:
    """Tensors of a state that `--input` lacks are as `Model.start` makes them."""
    if isinstance(source, Model):
        arrays = checked_inputs(args, source.inputs, (), source.state)
        return Variants(None).started(source.inputs, (), arrays, engine_of(source))
    inputs, optional, outputs = source.ports({})
    arrays = checked_inputs(args, inputs, optional, source.settings.state)
    inputs, _ = narrow_inputs(inputs, optional, dict(args.shape))
    return Variants(source).started(inputs, outputs, arrays, None)


def checked_inputs(
    args: argparse.Namespace,
    inputs: Sequence[Port],
    optional: Sequence[Port],
    may_lack: Container[str] = (),
) -> dict[str, Array]:
    """Checked against the model, so that a mistake shows before the compile does."""
    inputs, optional = narrow_inputs(inputs, optional, dict(args.shape))
    if args.input is not None:
        given = read_npz(args.input)
        lacking = [port for port in inputs if port.name in may_lack and port.name not in given]
        needed = [port for port in inputs if port not in lacking]
        return check_inputs(needed, [*optional, *lacking], (), given)
    arrays = random_inputs(inputs)
    if advice := next(filter(None, map(advice_of, inputs)), None):
        say(f"note: {advice}")
    if inputs:
        sized = listed([port._replace(shape=arrays[port.name].shape) for port in inputs])
        say(f"note: no --input, so using random inputs (seed {SEED}): {sized}")
    return arrays


def shapes_of(arrays: Mapping[str, Array]) -> Shapes:
    return {name: array.shape for name, array in arrays.items()}


class Request(NamedTuple):
    """The code that a command is about: fastest at `hints`, and general where a port is open."""

    compiler: Compiler
    ports: Sequence[Port]
    hints: Shapes

    @staticmethod
    def of(
        args: argparse.Namespace, compiler: Compiler, arrays: Mapping[str, Array] | None
    ) -> Request:
        """`--input` gets code for exactly its shapes, unless the flags ask for general code."""
        needed, optional = narrow_inputs(*compiler.signature()[:2], dict(args.shape))
        given = None if arrays is None else shapes_of(arrays)
        ports = [*needed, *(port for port in optional if port.name in (given or ()))]
        asks = args.general or any(isinstance(n, Open) for _, dims in args.shape for n in dims)
        if compiler.leaves_shapes_open and (asks or args.input is None):
            return Request(compiler, ports, typical_shapes(ports, given))
        exact = typical_shapes(ports) if given is None else given
        return Request(compiler, [port._replace(shape=exact[port.name]) for port in ports], exact)

    @property
    def is_general(self) -> bool:
        return not all(port.is_fixed for port in self.ports)

    def make(self, make: Callable[[Shapes, Guards], T]) -> T:
        return with_symbols(self.ports, self.hints, make)

    def model(self, arrays: Mapping[str, Array]) -> Model:
        """The variant that `anchorfuse.compile` would give these inputs, if it had no other."""
        if not self.is_general:
            return compiled(self.compiler, arrays)
        if self.hints != shapes_of(arrays):
            with suppress(Error):
                if takes(engine := variant(self.compiler, self.ports, self.hints), arrays):
                    return Model.of(engine)
        return Model.of(variant(self.compiler, self.ports, shapes_of(arrays)))


def compiled(compiler: Compiler, arrays: Mapping[str, Array]) -> Model:
    return Model.of(compiler.engine(shapes_of(arrays)))


def sizes_of(symbols: Iterable[tuple[str, int, int, int]]) -> str:
    """The sizes that general code is for, given each symbol's name, range and hint."""
    each = (f"{span(name, low, high)} (fastest at {hint})" for name, low, high, hint in symbols)
    return ", ".join(each)


def generality(model: Model, arrays: Mapping[str, Array]) -> list[str]:
    """Lines on the sizes that the code serves and those at which it ran, unless all are fixed."""
    description = getattr(engine_of(model).run, "description", None)
    if description is None or not (description.symbols or description.guards):
        return []
    return [
        f"code for    {sizes_of(description.symbols) or 'these sizes alone'}",
        *(f"guard       {guard}" for guard in model.guards),
        f"run at      {', '.join(f'{name} {list(x.shape)}' for name, x in arrays.items())}",
    ]


def allowed_difference(tolerance: float, expected: Array) -> float:
    """What `--tolerance` means for this dtype. Integers must be equal."""
    allowance = _HALF_PRECISION_ALLOWANCE if expected.dtype == np.float16 else 1
    return tolerance * allowance * (expected.dtype.kind == "f")


def difference(actual: Array, expected: Array) -> float:
    """The largest error as a share of the largest finite magnitude. NaN must meet NaN."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return np.inf
    with np.errstate(all="ignore"):
        differs = (actual != expected) & ~((actual != actual) & (expected != expected))
        if not differs.any():
            return 0.0
        got, wanted = actual.astype(np.float64), expected.astype(np.float64)
        errors = np.abs(got[differs] - wanted[differs])
        if not np.isfinite(errors).all():
            return np.inf
        # Wide integers that differ may be the same as floats.
        worst = errors.max() if actual.dtype.kind == "f" else max(errors.max(), 1.0)
        return float(worst / (np.abs(wanted[np.isfinite(wanted)]).max() or 1.0))
