"""Random chains of ops from a product to a slice give the same rows once the slice has moved up."""

import numpy as np
from open_graphs import OpenGrower
from random_graphs import F32

from anchorfuse.dialects import core
from anchorfuse.dialects.open_shapes import substitute_symbols
from anchorfuse.dialects.program import build_program, main_function, remove_dead_ops
from anchorfuse.dialects.shapes import Spec
from anchorfuse.dialects.symbols import substituted
from anchorfuse.dialects.symbols.questions import proving
from anchorfuse.rewrites.sliced_rows import compute_only_sliced_rows
from anchorfuse.runtime.reference import evaluate_function


class SlicedGrower(OpenGrower):
    def grow(self, *inputs):
        self.inputs, self.values = inputs, list(inputs)
        moves = [self.transpose, self.reshape, self.reduce, self.normalise, self.slice]
        moves += [self.broadcast, self.concat, self.binary, self.unary, self.matmul]
        for step in [self.matmul, *self.random.choices(moves, k=self.random.randint(0, 4))]:
            y = step(self.values[-1]) if self.values[-1].rank else None
            self.values += [y] * (y is not None and y.rank > 0 and self.fits(y))
        y = self.values[-1]
        axis, starts, shape = self.axis(y), [0] * y.rank, list(y.shape)
        starts[axis], shape[axis] = self.random.choice((0, shape[axis] - 1, shape[axis] // 2)), 1
        self.results = [self.made(core.slice(y, starts=starts, shape=shape, steps=[1] * y.rank), y)]
        return self.results


def products(module):
    return [str(op.results[0].type) for op in module.walk() if op.name == "core.matmul"]


def count_moved(seeds):
    moved = 0
    for seed in seeds:
        grower = SlicedGrower(seed)
        spec = Spec(grower.shape(), F32)
        with proving():
            module = build_program({"x": spec}, grower.grow)
            remove_dead_ops(module)
            compute_only_sliced_rows(main_function(early := module.clone()).body.block)
            remove_dead_ops(early)
        early.verify()
        if products(early) != products(module):
            moved += 1
            sizes = {symbol: grower.random.randint(symbol.low, 5) for symbol in grower.tops}
            x, results = grower.array(substituted(spec.shape, sizes), F32), []
            for each in (early, module):
                substitute_symbols(each, sizes)
                results += evaluate_function(main_function(each), [x])
            np.testing.assert_allclose(*results, 1e-4, 2e-5, err_msg=str(seed), strict=True)
    return moved
