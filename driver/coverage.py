"""The variants of a library, which cannot compile again, and what they leave of its ranges.

The first is for the typical sizes. Sizes in range are then tried against its guards, and the
nearest that fails them gets a variant of its own, and so on within a budget.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ..dialects import open_shapes
from ..dialects.symbols import LARGEST, Sym, substituted, symbols_in, value_at
from ..errors import Error
from ..lowering.interface import interface_of
from ..lowering.target import target_for
from ..runtime.codegen import describe, stored_weights
from ..runtime.image import Dimension
from .compiler import Compiler
from .dimensions import Open
from .general import Guards, as_declared, first_accepted, with_symbols
from .hints import Axes, opened, usual_shapes
from .pairings import Guess, guesses, pinned_axes, require_fit
from .pipeline import LADDER, InternalError
from .ports import Port, Shapes, declared

MOST_VARIANTS, _MOST_MISSES = 8, 6
_MOST_LISTED, _MOST_PROBES, _NEIGHBOURS = 1024, 8192, 32
_LARGEST_GUESS = 1 << 16
"""Nothing larger is compiled for, unless a range asks for it."""

_SPARE_BYTES, _SPARE_SHARE = 1 << 16, 0.05
"""A variant that would add more to the weights has packed them another way, and is left out."""

Probe = tuple[int, ...]
"""A size for each of the open dimensions."""


class _Variant:
    def __init__(self, compiler: Compiler, shapes: Shapes, pins: Guards) -> None:
        ctx = compiler.settings.context(shapes)
        self.module = module = compiler.lower(ctx, LADDER)
        self.description = as_declared(describe(module, target_for(ctx.options)), shapes, pins)
        self.dims: list[int] = [n for tensor in interface_of(module)[0] for n in tensor.shape]
        self.weights = {each.key: each.data.size for each in stored_weights(module)}
        self._sources = open_shapes.sources(self.dims)
        self._guards = [guard for _, guard in open_shapes.guards_of(module) if not guard.is_proved]

    def takes(self, dims: Sequence[int]) -> bool:
        sizes = {s: (dims[at] - rest) // step for s, (at, step, rest) in self._sources.items()}
        return (
            all(symbol.low <= size <= symbol.high for symbol, size in sizes.items())
            and all(substituted(own, sizes) == n for own, n in zip(self.dims, dims, strict=True))
            and all(guard.under({**sizes}).is_proved for guard in self._guards)
        )

    def span(self, position: int) -> tuple[int, int]:
        """No size outside it is taken."""
        if not isinstance(size := self.dims[position], Sym):
            return size, size
        if not open_shapes.sources([size]):
            return 0, LARGEST
        [symbol] = size.symbols
        return value_at(size, {symbol: symbol.low}), value_at(size, {symbol: symbol.high})

    def takes_whole_span(self, positions: Sequence[int]) -> bool:
        """Whatever the sizes elsewhere are."""
        own = symbols_in([self.dims[at] for at in positions])
        others = [n for at, n in enumerate(self.dims) if at not in positions]
        is_plain = all(str(self.dims[at]) == str(symbol) for at in positions for symbol in own)
        return is_plain and own.isdisjoint(symbols_in([*others, *(g.size for g in self._guards)]))


class _Range(NamedTuple):
    """An open dimension, and where it is among those of all inputs."""

    name: str
    low: int
    high: int
    typical: int
    positions: list[int]


class Coverage:
    """`ports` are in the order of the model's inputs."""

    def __init__(
        self, compiler: Compiler, ports: Sequence[Port], outputs: Sequence[Port] = ()
    ) -> None:
        self._compiler, self._ports, state = compiler, ports, compiler.settings.state
        self._guessed: Axes = ()

        def attempt(guess: Guess) -> tuple[Shapes, _Variant]:
            self._guessed = guess.axes
            return guess.hints, self._compiled(guess.hints)

        usual = usual_shapes([port for port in ports if port.name not in state])
        choices = (guess for known in usual for guess in guesses(state, ports, outputs, known))
        hints, first = first_accepted(choices, attempt)
        require_fit(state, ports, [Port.of(*tensor) for tensor in first.description.outputs])
        made = first.description
        for name, grows in pinned_axes(ports, made.inputs, made.pairings):
            if grows:
                raise Error(
                    f"the state {name} grows, but the model needs code for each of its sizes",
                    notes=[f"it needs {says}, for {cause}" for says, cause in made.guards],
                    help="a library cannot compile again: use anchorfuse.compile",
                )
        self._variants = [first]
        by_name = {port.name: port for port in ports}
        self._ports = ports = [by_name[tensor.name] for tensor in first.description.inputs]
        self._hints = [n for port in ports for n in hints[port.name]]
        self._ranges = _ranges_of(ports, opened(list(by_name.values()), hints, (), self._guessed))
        self._held: dict[str, int] = {}
        self._hopeless: list[dict[int, int]] = []
        self.refused: Shapes | None = None
        """Sizes in range that no variant takes, if any were found."""

        # A state is laid out for one variant, which then speaks for itself.
        self.is_whole = self._cover() if not state else True

    @property
    def modules(self) -> list[ModuleOp]:
        return [variant.module for variant in self._variants]

    def _compiled(self, hints: Shapes) -> _Variant:
        return with_symbols(self._ports, hints, partial(_Variant, self._compiler), self._guessed)

    def _dims(self, probe: Probe) -> list[int]:
        dims = list(self._hints)
        for each, size in zip(self._ranges, probe, strict=True):
            for position in each.positions:
                dims[position] = size
        return dims

    def _shapes(self, probe: Probe) -> Shapes:
        dims = iter(self._dims(probe))
        return {p.name: tuple(itertools.islice(dims, len(p.shape or ()))) for p in self._ports}

    def _ends(self, each: _Range) -> set[int]:
        """Its own, and those of each variant's span, from both sides."""
        spans = [variant.span(at) for variant in self._variants for at in each.positions]
        ends = {n for low, high in spans for n in (low - 1, low, high, high + 1)}
        return {n for n in {*ends, each.low, each.typical, each.high} if each.low <= n <= each.high}

    def _probes(self) -> tuple[list[Probe], bool]:
        """Likeliest first, and whether they stand for all sizes in range."""
        choices, are_all = list[set[int]](), True
        ends = list(map(self._ends, self._ranges))
        for each, own in zip(self._ranges, ends, strict=True):
            if all(variant.takes_whole_span(each.positions) for variant in self._variants):
                choices.append(own)
            elif each.high - each.low < _MOST_LISTED:
                choices.append(set(range(each.low, each.high + 1)))
            else:
                near = range(each.typical - _NEIGHBOURS, each.typical + _NEIGHBOURS)
                choices.append(own | {n for n in near if each.low <= n <= each.high})
                are_all = False
        typical = tuple(each.typical for each in self._ranges)
        if math.prod(map(len, choices)) <= _MOST_PROBES:
            probes = list(itertools.product(*choices))
        else:
            lines = ((at, n) for at, sizes in enumerate(choices) for n in sizes)
            probes, are_all = [(*typical[:at], n, *typical[at + 1 :]) for at, n in lines], False

        def distance(probe: Probe) -> tuple[Any, ...]:
            steps = [abs(n - usual) for n, usual in zip(probe, typical, strict=True)]
            inner = sum(n not in own for n, own in zip(probe, ends, strict=True))
            return inner, sum(map(bool, steps)), sum(steps), probe

        return sorted(probes, key=distance), are_all

    def _gaps(self, probes: Sequence[Probe]) -> Iterator[Probe]:
        return (p for p in probes if not any(v.takes(self._dims(p)) for v in self._variants))

    def _is_worth_trying(self, probe: Probe) -> bool:
        if any(all(probe[at] == n for at, n in sizes.items()) for sizes in self._hopeless):
            return False
        return all(
            self._held.get(each.name, size) == size
            and (size <= max(_LARGEST_GUESS, each.typical) or each.high < LARGEST)
            for each, size in zip(self._ranges, probe, strict=True)
        )

    def _cover(self) -> bool:
        missed: set[Probe] = set()
        while True:
            probes, are_all = self._probes()
            hopeful = [p for p in probes if p not in missed and self._is_worth_trying(p)]
            is_spent = len(self._variants) == MOST_VARIANTS or len(missed) == _MOST_MISSES
            if is_spent or (probe := next(self._gaps(hopeful), None)) is None:
                gap = next(self._gaps(probes), None)
                self.refused = None if gap is None else self._shapes(gap)
                return are_all and gap is None
            if not self._add(probe):
                missed.add(probe)

    def _add(self, probe: Probe) -> bool:
        try:
            variant = self._compiled(self._shapes(probe))
        except InternalError:
            raise
        except Error:
            return False  # the model itself cannot take these sizes
        if self._is_hopeless(variant, probe):
            return False
        known = {key: n for each in self._variants for key, n in each.weights.items()}
        added = sum(n for key, n in variant.weights.items() if key not in known)
        shares_weights = added <= _SPARE_BYTES + _SPARE_SHARE * sum(known.values())
        if is_kept := shares_weights and variant.takes(self._dims(probe)):
            self._variants.append(variant)
        return is_kept

    def _is_hopeless(self, variant: _Variant, probe: Probe) -> bool:
        """If it pins a dimension with many sizes, then so would the next, which is not tried."""
        moved = {at: n for at, n in enumerate(probe) if n != self._ranges[at].typical}
        for at, each in enumerate(self._ranges):
            spans = (one.span(each.positions[0]) for one in (self._variants[0], variant))
            was_pinned, is_pinned = (low == high for low, high in spans)
            if not is_pinned or each.high - each.low < MOST_VARIANTS:
                continue
            if was_pinned and at in moved:
                self._held[each.name] = each.typical
                return True
            if not was_pinned and at not in moved and probe[at] > 1:
                self._hopeless.append(moved)
                return True
        return False

    @property
    def guards(self) -> Guards:
        """Those that remain."""
        numbers: dict[tuple[str, str], list[str]] = {}
        for number, variant in enumerate(() if self.is_whole else self._variants):
            for guard in variant.description.guards:
                numbers.setdefault(guard, []).append(str(number))

        def where(some: Sequence[str]) -> str:
            is_everywhere = len(some) == len(self._variants)
            return "" if is_everywhere else f" in variant{'s' * (len(some) > 1)} {', '.join(some)}"

        return tuple((says + where(some), cause) for (says, cause), some in numbers.items())

    @property
    def dimensions(self) -> tuple[Dimension, ...]:
        axes = [(i, axis) for i, p in enumerate(self._ports) for axis in range(len(p.shape or ()))]
        found: list[Dimension] = []
        for name, low, high, typical, positions in self._ranges:
            lows, highs = zip(*(each.span(positions[0]) for each in self._variants), strict=True)
            low, high = max(low, min(lows)), min(high, max(highs))
            found += [Dimension(name, *axes[at], low, high, typical) for at in positions]
        return tuple(sorted(found, key=lambda each: (each.input, each.axis)))

    def declared(self) -> dict[str, Any]:
        """The fields of the library's description that speak for all of its variants."""
        parts, dimensions = [each.description for each in self._variants], self.dimensions
        if not dimensions:
            return {}
        if parts[0].pairings:
            return {"dimensions": dimensions}
        names = {(each.input, each.axis): each.name for each in dimensions}
        inputs = [
            tensor._replace(shape=tuple(names.get((i, a), n) for a, n in enumerate(tensor.shape)))
            for i, tensor in enumerate(parts[0].inputs)
        ]
        are_empty = [0 in variant.dims for variant in self._variants]

        def common(sizes: Sequence[Any]) -> Any:
            """An expression still holds where the inputs are empty, unlike a number."""
            pairs = zip(sizes, are_empty, strict=True)
            others = {n for n, is_empty in pairs if not (is_empty and isinstance(sizes[0], str))}
            return sizes[0] if others <= {sizes[0]} else None

        outputs = [
            alike[0]._replace(shape=tuple(map(common, zip(*(t.shape for t in alike), strict=True))))
            for alike in zip(*(part.outputs for part in parts), strict=True)
        ]
        symbols = dict.fromkeys((name, *sizes) for name, _, _, *sizes in dimensions)
        return {
            "inputs": tuple(inputs),
            "outputs": tuple(outputs),
            "table_words": max(1, *(part.table_words for part in parts)),
            "symbols": tuple(symbols),
            "guards": self.guards,
            "dimensions": dimensions,
        }

    @property
    def shortfall(self) -> str | None:
        """In words, unless every size in range is taken."""
        if self.is_whole:
            return None
        lines = ["the library takes only the sizes in range that meet its guards"]
        lines += [f"  guard: {says}, for {cause}" for says, cause in self.guards]
        if self.refused:
            shapes = (
                f"{p.name} {list(self.refused[p.name])}" for p in self._ports if not p.is_fixed
            )
            lines.append(f"  note: so it refuses {', '.join(shapes)}")
        return "\n".join(lines)


def _ranges_of(ports: Sequence[Port], shapes: Shapes) -> list[_Range]:
    """A size of 0 needs a variant of its own, so it is in range only where a range is given."""
    ranges: dict[object, _Range] = {}
    axes = [
        (p, *each)
        for p in ports
        for each in enumerate(zip(declared(p), shapes[p.name], strict=True))
    ]
    for position, (port, axis, (own, size)) in enumerate(axes):
        if isinstance(own, Open):
            name = str(size) if isinstance(size, Sym) else f"{port.name}_{axis}"
            may_be_empty = own.is_narrow or any(symbol.low == 0 for symbol in symbols_in(size))
            low, high = own.low if may_be_empty else 1, min(own.high or LARGEST, LARGEST)
            new = _Range(name, low, high, value_at(size, {}), [])
            ranges.setdefault(name, new).positions.append(position)
    return list(ranges.values())
