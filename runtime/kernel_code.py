"""Machine code by kernel, plan and target.

`emit-loops` hands each kernel over as it comes to it. One that is known is never written out, and
any other goes to LLVM on a second thread while Python writes the next.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..dialects.declared import decode
from ..dialects.weights import Weight
from ..lowering.emit_loops import Compiled, Written
from ..lowering.pack_weights import StoredWeight
from ..lowering.records import fact
from ..lowering.target import Target
from ..lowering.to_llvm.module import FAILURES, SCRATCH_BYTES, convert
from ..store import digests, disk
from ..store.weights import write_ahead
from . import cache, machine
from .codegen import model_text


class KernelCode:
    def __init__(self, target: Target, *, on_disk: bool, keeps_weights: bool = False) -> None:
        self._target, self._on_disk, self._keeps_weights = target, on_disk, keeps_weights
        self._writer: ThreadPoolExecutor | None = None
        self._known: dict[str, tuple[Compiled, Future[bytes]]] = {}
        self._used: dict[str, None] = {}
        self._new: list[str] = []
        self._pool: ThreadPoolExecutor | None = None

    @contextmanager
    def compiling(self) -> Generator[None]:
        """Around the making of one model."""
        self._used, self._new = {}, []
        self._pool = ThreadPoolExecutor(1, "anchorfuse-llvm")
        self._writer = ThreadPoolExecutor(1, "anchorfuse-cache")
        try:
            with machine.switching_often():
                yield
        finally:
            self._pool.shutdown(cancel_futures=True)
            self._writer.shutdown()
            self._known = {
                key: each for key, each in self._known.items() if not each[1].cancelled()
            }

    def expect(self, weights: Iterable[Weight]) -> None:
        """Those of the model in hand, which can go to the disk cache in the meantime."""
        if self._keeps_weights and self._writer:
            stored = [each.stored for each in weights if isinstance(each, StoredWeight)]
            self._writer.submit(write_ahead, stored)

    def provide(self, identity: str, is_ours: bool, write: Callable[[str], Written]) -> Compiled:
        """`write` takes a name. Only our own code is kept on disk, since a plugin's may change."""
        key = hashlib.sha256(f"{self._target.identity} {identity}".encode()).hexdigest()[:24]
        self._used[key] = None
        if key not in self._known:
            found = self._fetch(key) if self._on_disk and is_ours else None
            self._known[key] = found or self._compile(write(f"k{key}"))
            self._new += [key] * (self._on_disk and is_ours and not found)
        return self._known[key][0]

    def objects(self) -> list[bytes]:
        """Those of the model in hand, once they are ready."""
        code = {key: self._known[key][1].result() for key in self._used}
        new = ((key, cache.joined(self._known[key][0]._asdict(), [code[key]])) for key in self._new)
        disk.write(("kernel", f"{digests.back_end()} {key}", parts) for key, parts in new)
        return list(code.values())

    def _fetch(self, key: str) -> tuple[Compiled, Future[bytes]] | None:
        if (entry := disk.read("kernel", f"{digests.back_end()} {key}")) is None:
            return None
        facts, (code,) = cache.split(entry)
        ready = Future[bytes]()
        ready.set_result(bytes(code))
        return Compiled(**facts), ready

    def _compile(self, written: Written) -> tuple[Compiled, Future[bytes]]:
        assert self._pool is not None
        module = ModuleOp([*written.declarations, *written.functions])
        convert(module, self._target)
        functions: list[Any] = list(module.ops)[len(written.declarations) :]
        compiled = Compiled(
            [function.sym_name.data for function in functions],
            written.operands,
            [decode(function.attributes[FAILURES]) for function in functions],
            decode(module.attributes[SCRATCH_BYTES]),
            fact(module, "externals"),
            [str(size) for size in written.growing_bytes if size != 0],
        )
        text = model_text(module, self._target)
        return compiled, self._pool.submit(machine.emit, text, self._target.triple)
