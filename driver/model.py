"""A compiled model, called by name or by position."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Error
from .destinations import check_destinations, deliver, in_place
from .engines import Engine
from .hints import are_described
from .pairings import require_fit
from .ports import Array, Port, check_inputs, fixed_shapes, listed, narrow_inputs, require_fixed
from .state import State
from .variants import Variants
from .whole_calls import WholeCalls

if TYPE_CHECKING:
    from .compiler import Compiler


class Model:
    """What `compile` and `load` return. Call it, from any number of threads, to run the model."""

    inputs: tuple[Port, ...]
    """What a call must supply, in the order that positional arguments take."""

    optional_inputs: tuple[Port, ...]
    """Inputs that are constants unless a call supplies them by name, which compiles again."""

    state: Mapping[str, str]
    """For each input that `start` keeps between calls, the output that feeds it."""

    def __init__(
        self,
        inputs: Sequence[Port],
        optional_inputs: Sequence[Port],
        outputs: Sequence[Port],
        compiler: Compiler | None,
        fixed: Engine | None = None,
    ) -> None:
        if compiler is not None and fixed is None and all(port.is_fixed for port in inputs):
            fixed = compiler.engine(fixed_shapes(inputs))
        self.inputs, self.optional_inputs = tuple(inputs), tuple(optional_inputs)
        self._outputs = tuple(outputs if fixed is None else fixed.outputs)
        self.state = dict(compiler.settings.state) if compiler else _state_of(fixed)
        if compiler:
            require_fit(self.state, self.inputs, self._outputs)
        self._fixed, self._names = fixed, tuple(port.name for port in inputs)
        # The compiler holds the source and its weights, which a finished model can do without.
        self._variants = Variants(compiler if fixed is None or optional_inputs else None)
        if fixed is None and are_described(inputs) and not self.state:
            self._variants.prepare(inputs)

    @staticmethod
    def of(engine: Engine) -> Model:
        return Model(engine.inputs, (), engine.outputs, None, engine)

    @property
    def outputs(self) -> tuple[Port, ...]:
        """Once there is general code, their `dimensions` hold expressions in those of `inputs`."""
        if self._fixed is not None or not (main := self._variants.main(self.inputs)):
            return self._outputs
        return tuple(_with_expressions(self._outputs, main.outputs))

    def __call__(self, /, *arrays: Any, **named: Any) -> tuple[Array, ...]:
        engine, ordered = self._resolve(arrays, named)
        return engine.run(*ordered)

    def run(
        self, inputs: Mapping[str, Any], *, out: Mapping[str, Array] | None = None
    ) -> dict[str, Array]:
        """Inputs and outputs by name. The outputs that `out` names are written into its arrays."""
        engine, ordered = self._resolve((), inputs)
        # Where the engine has no shapes for these inputs, its run says why.
        shapes = engine.output_shapes(*ordered) if out else None
        is_late = shapes is not None and any(n < 0 for shape in shapes for n in shape)
        results = engine.run(*ordered) if shapes is None or is_late else ()
        if out and shapes is not None:
            shapes = [result.shape for result in results] if is_late else shapes
            sized = [Port(p.name, n, p.dtype) for p, n in zip(engine.outputs, shapes, strict=True)]
            destinations = check_destinations(sized, out)
            direct = [in_place(each, ordered) for each in destinations]
            results = deliver(results or engine.run(*ordered, out=direct), destinations)
        return {port.name: result for port, result in zip(engine.outputs, results, strict=True)}

    def start(self, /, **arrays: Any) -> State:
        """A state of zeros, or of these arrays by their inputs' names.

        An axis that grows starts empty. The first call gives any other open axis its size.
        """
        if not self.state:
            raise Error("the model has no state", help="compile it with state={input: output}")
        return State(self, arrays)

    def _candidates(
        self, values: Mapping[str, Array], kept: Mapping[str, Array]
    ) -> Iterator[Engine]:
        """Code that may take a call of a state. Each is compiled only when it is asked for."""
        if self._fixed is not None:
            yield self._fixed
            return
        shapes = {name: array.shape for name, array in {**values, **kept}.items()}
        if len(kept) < len(self.state) or not all(array.size for array in kept.values()):
            yield from self._variants.for_start(self.inputs, self._outputs, shapes)
        yield self._resolve((), self._completed(values, kept))[0]

    def _completed(
        self, values: Mapping[str, Array], kept: Mapping[str, Array]
    ) -> dict[str, Array]:
        return self._variants.started(self.inputs, self._outputs, {**values, **kept}, self._fixed)

    def _resolve(
        self, arrays: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[Engine, Sequence[Array]]:
        """The engine for a call, and the call's arguments in that engine's order."""
        given = arrays
        if named:
            is_plain = not arrays and len(named) == len(self._names)
            given = [named.get(name) for name in self._names] if is_plain else (None,)
        signature = tuple([(x.shape, x.dtype) if type(x) is np.ndarray else None for x in given])
        if (engine := self._variants.shortcuts.get(signature)) is not None:
            return engine, given
        values = check_inputs(self.inputs, self.optional_inputs, arrays, named)
        ports = [*self.inputs, *(port for port in self.optional_inputs if port.name in values)]
        engine = self._fixed_for(ports) or self._variants.for_call(ports, values)
        ordered = [values[port.name] for port in engine.inputs]
        if tuple(port.name for port in engine.inputs) == self._names:
            self._variants.remember(ordered, engine)
        return engine, ordered

    def _fixed_for(self, ports: Sequence[Port]) -> Engine | None:
        return self._fixed if len(ports) == len(self.inputs) else None

    @property
    def variants(self) -> int:
        """How many kinds of code it has needed. One serves most models."""
        return self._variants.count + (self._fixed is not None)

    @property
    def guards(self) -> list[str]:
        """What its variants need of a call's sizes, each with the op that caused it."""
        engines = filter(None, (self._fixed, *self._variants.general))
        guards = (guard for engine in engines for guard in engine.guards)
        return list(dict.fromkeys(f"{says}, for {cause}" for says, cause in guards))

    def specialise(self, shapes: Mapping[str, Any] | None = None) -> Model:
        """The model for these shapes, compiled now. Later calls with them share the work."""
        ports, _ = narrow_inputs(self.inputs, self.optional_inputs, shapes)
        exact = require_fixed(ports)
        if (fixed := self._fixed_for(ports)) is None:
            model = Model.of(self._variants.exact(exact))
        else:
            model = Model(ports, (), fixed.outputs, None, fixed)
        model.state = self.state
        return model

    @property
    def kernels(self) -> Sequence[Any]:
        """In launch order. A loop's body counts once."""
        return engine_of(self).kernels

    @property
    def arena_bytes(self) -> int:
        """The memory that one call needs for values between kernels."""
        return engine_of(self).arena_bytes

    def __getstate__(self) -> dict[str, Any]:
        """Whoever gets the pickle should not have to compile, though no call has been made yet."""
        if self._fixed is None and not self.state:
            # Usual sizes may not suit the model, and then the first call will say which do.
            with suppress(Error):
                self._variants.prepare(self.inputs)
        return vars(self)

    def __repr__(self) -> str:
        return f"<Model ({listed(self.inputs)}) -> ({listed(self.outputs)})>"


def engine_of(model: Model) -> Engine:
    """Of a model whose shapes are open, the first variant, at the sizes that it was made for."""
    fixed, variants = model._fixed, model._variants  # pyright: ignore[reportPrivateUsage]
    found = fixed or variants.main(model.inputs) or next(iter(variants.general), None)
    return found or variants.exact(require_fixed(model.inputs))


def _state_of(engine: Engine | None) -> dict[str, str]:
    if not isinstance(calls := engine and engine.run, WholeCalls):
        return {}
    whole = calls.description
    return {whole.inputs[p.input].name: whole.outputs[p.output].name for p in whole.pairings}


def _with_expressions(outputs: Sequence[Port], found: Sequence[Port]) -> Iterator[Port]:
    """Open dimensions as the first variant has them: a model's own names bind nothing."""
    for port, other in zip(outputs, found, strict=False):
        own, theirs = port.dimensions or (), other.dimensions or ()
        pairs = zip(own, theirs, strict=False)
        dims = [m if isinstance(m, str) and not isinstance(n, int) else n for n, m in pairs]
        yield Port.of(port.name, dims, port.dtype) if len(own) == len(theirs) > 0 else port
    yield from outputs[len(found) :]
