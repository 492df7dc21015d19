"""The public functions."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast, runtime_checkable

import numpy as np
import numpy.typing as npt

from .. import limits
from ..errors import Error
from ..files import Bytes, size_and_head, write_beside
from ..formats.weights import weights_file
from ..plugin import Plugin
from ..runtime.inputs import as_array
from .collector import collector_paused
from .compiler import Compiler
from .dimensions import Open
from .engines import NativeEngine
from .model import Model
from .pairings import checked_state
from .ports import Array, Port, Shapes, by_name, require_fixed
from .registry import PluginSource
from .schedules import Schedules
from .settings import Settings, is_path
from .sources import FileSource, ModuleSource
from .state import State

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ..dialects.relay.module import IRModule
    from .coverage import Coverage

__all__ = ["Model", "Open", "Port", "State", "build", "compile", "load", "read", "write"]


@runtime_checkable
class Message(Protocol):
    """A protocol buffer, such as ONNX's `ModelProto`."""

    def SerializeToString(self) -> bytes: ...


IN_MEMORY = Path("<model>")

PathLike: TypeAlias = str | os.PathLike[str]
GivenModel: TypeAlias = "PathLike | ModuleOp | IRModule | Bytes | Message"
Params: TypeAlias = PathLike | Mapping[str, npt.ArrayLike] | None
Plugins: TypeAlias = PluginSource | Iterable[PluginSource]
GivenShapes: TypeAlias = Mapping[str, Any] | None


def _several(given: Any) -> tuple[Any, ...]:
    if given is None:
        return ()
    is_one = is_path(given) or isinstance(given, Plugin) or not isinstance(given, Iterable)
    return (given,) if is_one else tuple(cast("Iterable[Any]", given))


def _params(params: Params) -> Path | dict[str, Array] | None:
    if params is None:
        return None
    if isinstance(params, str | os.PathLike):
        return weights_file(Path(params))
    arrays: dict[str, Array] = {}
    for name, value in by_name(params, "params", "a path, or arrays by name").items():
        try:
            # A copy, so that the model does not change when the caller's arrays do.
            arrays[name] = np.array(as_array(value), order="C")
        except Error as error:
            raise Error(f"parameter {name}: {error.message}") from None
    return arrays


def _path(given: object, what: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise Error(f"{what} must be a path, not {type(given).__name__}")
    return Path(cast(PathLike, given))


def contents_of(model: Bytes | Message) -> bytes:
    """A copy, so that the model does not change when the caller's does."""
    if not isinstance(model, Message):
        return bytes(model)
    try:
        return model.SerializeToString()
    except Exception as failure:
        help = "if it is over 2 GiB, save it with external data, and give its path"
        raise Error(f"cannot serialise the model: {failure}", help=help) from None


def _schedules(path: PathLike | None) -> Schedules | None:
    return None if path is None else Schedules.read(_path(path, "the schedules"))


def compiler_for(
    model: Any, params: Any, settings: Settings, example_inputs: Any = None
) -> Compiler:
    if isinstance(model, str | os.PathLike):
        if size_and_head(Path(model), 0)[0] > limits.TEXT_BYTES:
            from .modules import check_size

            check_size(settings.loaded_plugins, Path(model))
        return Compiler(FileSource(Path(model), _params(params)), settings)
    if isinstance(model, bytes | bytearray | memoryview | Message):
        contents = {IN_MEMORY: contents_of(cast("Bytes | Message", model))}
        return Compiler(FileSource(IN_MEMORY, _params(params), contents), settings)
    from .modules import bind
    from .pipeline import verify

    if example_inputs is None and (isinstance(params, list | tuple) or hasattr(params, "shape")):
        params, example_inputs = None, params
    converted = (plugin.converts(model, example_inputs) for plugin in settings.loaded_plugins)
    module = next(filter(None, converted), None) or _module(model).clone()
    verify(module)
    bind(settings.context(), module, _params(params))
    return Compiler(ModuleSource(module), settings)


def _module(given: object) -> ModuleOp:
    from xdsl.dialects.builtin import ModuleOp

    if not isinstance(given, ModuleOp):
        from ..dialects.relay.module import IRModule
        from ..rewrites.relay.infer_types import typed_ir

        if isinstance(given, IRModule):
            return typed_ir(given)
        raise Error(
            f"expected a path or a module, not {type(given).__name__}",
            help="save the model to a file, and give its path",
        )
    return given


def read(path: PathLike, params: Params = None, *, plugins: Plugins = ()) -> ModuleOp:
    """A file of any known format as an xDSL module, in that format's own dialect.

    `params` is a file of weights, or arrays by name. The inputs that it names become constants.
    """
    from .modules import read_module

    with collector_paused():
        ctx = Settings(plugins=_several(plugins)).context()
        return read_module(ctx, _path(path, "the model"), _params(params))


def write(
    module: ModuleOp | IRModule, path: PathLike, format: str | None = None, *, plugins: Plugins = ()
) -> None:
    """Save a module, as `format` or as the path's ending suggests, and otherwise as stored IR."""
    from ..rewrites.specialise import prepare
    from .general import at_usual_sizes
    from .hints import opened
    from .modules import format_for_output, format_named, module_files, passes_before_writing
    from .pipeline import passes_named, run_passes
    from .signature import signature_of

    settings = Settings(plugins=_several(plugins))
    loaded, path = settings.loaded_plugins, _path(path, "the output")
    chosen = format_named(loaded, format) if format else format_for_output(loaded, path)
    module = _module(module)
    if names := passes_before_writing(module, chosen):
        prepare(settings.context(), prepared := module.clone())
        ports = [port for port in signature_of(prepared)[0] if not port.is_fixed]

        def lowered(hints: Shapes) -> ModuleOp:
            ctx = settings.context(opened(ports, hints))
            run_passes(ctx, copy := prepared.clone(), passes_named(ctx, names))
            return copy

        module = at_usual_sizes(ports, lowered)
    write_beside(path, module_files(module, chosen, path))


def compile(
    model: GivenModel,
    params: Params = None,
    shapes: GivenShapes = None,
    threads: int | None = None,
    *,
    engine: str = "compiled",
    rules: Any = (),
    plugins: Plugins = (),
    strict_floats: bool = False,
    cpu: str | None = None,
    disable: str | Iterable[str] = (),
    cache: bool = True,
    schedules: PathLike | None = None,
    example_inputs: Any = None,
    seed: int | None = None,
    state: Mapping[str, str] | None = None,
) -> Model:
    """Compile a file, its bytes, an ONNX `ModelProto` or a module, which is left as it is.

    A model whose shapes are all known is compiled now, and any other when it is called.
    `rules` and `plugins` take objects or the paths of Python files. With a `seed`, random ops draw
    the same numbers in every call. `state` names, for some inputs, the output that feeds each:
    `Model.start` then keeps those between calls.

    The model may also be PyTorch's `ExportedProgram`, or its `Module` with `example_inputs`: a
    tuple, which may take the place of `params`, or a dict of keyword arguments. Or it may be
    JAX's `Exported` or `Lowered`, or a jitted function with `example_inputs`.
    """
    settings = Settings(
        threads=threads,
        engine=engine,
        rules=_several(rules),
        plugins=_several(plugins),
        strict_floats=strict_floats,
        cpu=cpu,
        disable=_several(disable),
        cache=cache,
        schedules=_schedules(schedules),
        seed=seed,
        state=checked_state(state),
    )
    return compiler_for(model, params, settings, example_inputs).model(cast(Shapes, shapes))


def build(
    model: GivenModel,
    path: PathLike,
    params: Params = None,
    shapes: GivenShapes = None,
    threads: int | None = None,
    *,
    rules: Any = (),
    plugins: Plugins = (),
    strict_floats: bool = False,
    cpu: str | None = None,
    triple: str | None = None,
    disable: str | Iterable[str] = (),
    schedules: PathLike | None = None,
    example_inputs: Any = None,
    state: Mapping[str, str] | None = None,
) -> None:
    """Write a library (`.so`) or an object file (`.o`) that needs no Python, and its C header.

    The work is split for `threads`, though whoever opens the library may choose another number.
    Dimensions that `shapes` leaves open stay open. It warns if guards refuse some sizes in range.
    """
    settings = Settings(
        threads=threads,
        rules=_several(rules),
        plugins=_several(plugins),
        strict_floats=strict_floats,
        cpu=cpu,
        triple=triple,
        disable=_several(disable),
        cache=False,
        schedules=_schedules(schedules),
        state=checked_state(state),
    )
    compiler = compiler_for(model, params, settings, example_inputs)
    coverage = build_with(compiler, _path(path, "the output"), cast(Shapes, shapes))
    if shortfall := coverage.shortfall:
        warnings.warn(shortfall, stacklevel=2)


def build_with(compiler: Compiler, path: Path, shapes: Shapes) -> Coverage:
    from ..runtime.builder import build_library
    from .coverage import Coverage

    if path.suffix not in (".so", ".o"):
        raise Error("a library's name must end in .so or .o", str(path))
    ports, _, outputs = compiler.ports(shapes)
    if not compiler.leaves_shapes_open:
        require_fixed(ports)
    with collector_paused():
        coverage = Coverage(compiler, ports, outputs)
        options = compiler.settings.context().options
        build_library(coverage.modules, options, path, coverage.declared())
    return coverage


def load(path: PathLike, threads: int | None = None, *, seed: int | None = None) -> Model:
    """Open a library that `build` wrote. It is machine code: open only what you trust."""
    from ..runtime.library import load_library

    settings = Settings(threads=threads, seed=seed)
    library = load_library(_path(path, "the library"), settings.threads)
    library.seed = settings.seed
    return Model.of(NativeEngine(library))
