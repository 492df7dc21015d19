"""One model and one set of settings, to an engine for any shapes, by way of the disk cache.

When the cache has what is asked for, nothing here imports xDSL or reads the model as a model.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import Error
from ..lowering.target import find_target
from ..store import disk
from .collector import collector_paused, return_free_memory
from .engines import Engine, NativeEngine, ReferenceEngine
from .fingerprint import code_fingerprint, users_modules
from .model import Model
from .pairings import require_fit
from .ports import Port, Shapes, narrow_inputs, port_from, record_of
from .settings import Settings
from .sources import FileSource, ModuleSource, Source

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.passes import ModulePass

    from ..context import CompileContext
    from ..runtime.image import Image
    from ..runtime.kernel_code import KernelCode
    from .pipeline import Observer

Signature = tuple[list[Port], list[Port], list[Port]]


class Compiler:
    def __init__(self, source: Source, settings: Settings) -> None:
        self.source, self.settings = source, settings
        self._unused: ModuleOp | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiler, (self.source, self.settings)

    def model(self, shapes: Shapes) -> Model:
        if self.settings.engine == "compiled":
            from ..runtime.machine import require_linking

            require_linking()
        with collector_paused():
            return Model(*self.ports(shapes), self)

    def ports(self, shapes: Shapes) -> Signature:
        """With these shapes. An optional input that is state is needed."""
        inputs, optional, outputs = self.signature()
        state = self.settings.state
        require_fit(state, [*inputs, *optional], outputs)
        inputs = [*inputs, *(port for port in optional if port.name in state)]
        optional = [port for port in optional if port.name not in state]
        return *narrow_inputs(inputs, optional, shapes), outputs

    @cached_property
    def _code(self) -> str | None:
        """`None` if the cache is not to be used."""
        if not self.settings.cache or self.settings.engine == "reference":
            return None
        return code_fingerprint(self.settings) if disk.directory() else None

    @cached_property
    def _source_key(self) -> str:
        source = self.source
        if isinstance(source, ModuleSource):
            return repr((self._code, source.digest()))
        given = [path for path in (source.path, source.params) if isinstance(path, Path)]
        digests = [(str(path), source.digest_of(path)) for path in given]
        return repr((self._code, digests, source.params_digest()))

    def signature(self) -> Signature:
        source = self.source
        if self._code is None or not isinstance(source, FileSource):
            return self._read_signature()
        from ..runtime import cache

        record = cache.fetch_record(self._source_key)
        if record and all(source.digest_of(Path(p)) == d for p, d in record["files"].items()):
            source.is_tracked = True
            inputs, optional, outputs = ([*map(port_from, each)] for each in record["ports"])
            return inputs, optional, outputs
        signature = self._read_signature()
        needs = users_modules(self.settings)
        if isinstance(self.source, FileSource) and needs is not None:
            ports = [[*map(record_of, each)] for each in signature]
            cache.store_record(self._source_key, {"files": source.digests(), "ports": ports}, needs)
        return signature

    def _read_signature(self) -> Signature:
        from ..rewrites.specialise import prepare
        from .pipeline import remaining_ladder
        from .signature import lowered_signature, signature_of

        with collector_paused():
            ctx = self.settings.context()
            module = self.source.load(ctx)
            is_lowered = "bufferise" not in remaining_ladder(module)
            if is_lowered and self.settings.engine == "reference":
                message = "this dump is too far down the ladder for the reference engine"
                raise Error(message, help="give the model")
            if isinstance(self.source, FileSource) and not self.source.is_tracked:
                self.source = ModuleSource(module.clone())
                self.__dict__.pop("_source_key", None)
            prepare(ctx, module)
        self._unused = module
        return lowered_signature(module) if is_lowered else signature_of(module)

    def lower(
        self, ctx: CompileContext, names: Sequence[str], observer: Observer | None = None
    ) -> ModuleOp:
        """A fresh module after these passes, save those that a dump is already past."""
        from .pipeline import (
            ladder_passes,
            passes_named,
            remaining_ladder,
            run_passes,
        )

        def observe(ran: ModulePass | None, module: ModuleOp, coming: ModulePass | None) -> None:
            for each in filter(None, (self.settings.observer, observer)):
                each(ran, module, coming)

        with collector_paused():
            module, self._unused = self._unused or self.source.load(ctx), None
            remaining = remaining_ladder(module)
            passes_for = passes_named if self.settings.engine == "reference" else ladder_passes
            run_passes(
                ctx,
                module,
                passes_for(ctx, [name for name in names if name in remaining]),
                observer=observe,
                reload=lambda: self.source.load(ctx),
                flags=self.settings.flags,
            )
        return module

    def engine(self, shapes: Shapes) -> Engine:
        if self.settings.engine == "reference":
            from .pipeline import REFERENCE

            module = self.lower(self.settings.context(shapes), REFERENCE)
            return ReferenceEngine(ModuleSource(module), self.settings)
        return self.cached(self.key(shapes), lambda: self.image(shapes))

    @property
    def leaves_shapes_open(self) -> bool:
        return self.settings.engine == "compiled" and "open-shapes" not in self.settings.disable

    def fetched(self, key: str) -> Engine | None:
        from ..runtime import cache

        image = cache.fetch(key)
        return None if image is None else self._loaded(image)

    def cached(self, key: str | None, make: Callable[[], Image]) -> Engine:
        from ..runtime import cache

        if key and (found := self.fetched(key)):
            return found
        image = make()
        if key and (needs := users_modules(self.settings)) is not None:
            cache.store(key, image, needs)
        return self._loaded(image)

    def _loaded(self, image: Image) -> Engine:
        from ..runtime.executable import Executable

        self._unused = None
        executable = Executable(image, self.settings.thread_count)
        executable.seed = self.settings.seed
        if isinstance(self.source, FileSource):
            self.source.release_pages()
        return_free_memory()
        return NativeEngine(executable)

    def key(self, shapes: Shapes) -> str | None:
        """In the disk cache, if that is used."""
        if self._code is None:
            return None
        settings = self.settings
        return repr(
            (
                self._source_key,
                sorted(self.source.digests().items())
                if isinstance(self.source, FileSource)
                else (),
                sorted(shapes.items()),
                find_target(settings.cpu, settings.triple).identity,
                settings.schedules and sorted(settings.schedules.under(settings.tuned_for).items()),
                (settings.thread_count, settings.strict_floats, sorted(settings.disable)),
                list(settings.state.items()),
            )
        )

    def image(self, shapes: Shapes) -> Image:
        from ..runtime.kernel_code import KernelCode
        from .pipeline import LADDER, count_ops

        counts: dict[str, int] = {}

        def count(ran: ModulePass | None, module: ModuleOp, coming: ModulePass | None) -> None:
            if ran and ran.name == "specialise":
                counts["ops_read"] = count_ops(module)
            elif coming and coming.name == "fuse":
                counts["ops_rewritten"] = count_ops(module)
            elif ran and ran.name == "legalise":
                counts["ops_legalised"] = count_ops(module)

        with collector_paused():
            ctx = self.settings.context(shapes)
            settings = self.settings
            target, is_cached = find_target(settings.cpu, settings.triple), self._code is not None
            code = KernelCode(target, on_disk=settings.cache, keeps_weights=is_cached)
            image = image_from(ctx, code, lambda: self.lower(ctx, LADDER, count))
        image.notes.update(counts)
        return image


def image_from(ctx: CompileContext, code: KernelCode, lower: Callable[[], ModuleOp]) -> Image:
    """Kernels are compiled one by one, unless a plugin's pass is to see their loops."""
    from ..runtime import codegen
    from .pipeline import placed_passes

    watched = {("after", "emit-loops"), ("before", "convert-to-llvm"), ("after", "convert-to-llvm")}
    ctx.kernel_code = None if watched & placed_passes(ctx).keys() else code
    with code.compiling():
        image = codegen.make_image(lower(), ctx.options)
        return replace(image, code=(*image.code, *code.objects()))
