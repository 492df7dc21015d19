"""The contraction templates against the reference engine, on seeded shapes."""

import math
import os
import random

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.dialects import core
from anchorfuse.dialects.core.contractions import windows_along
from anchorfuse.dialects.program import build_program
from anchorfuse.dialects.shapes import Spec
from anchorfuse.lowering.contract import products
from anchorfuse.lowering.target import WIDE_HOST

SEEDS = range(int(os.environ.get("CONTRACTION_SEEDS", "2")))
DTYPES = ["float32"] * 6 + [
    "float64",
    "float16",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "int64",
]


class Cases:
    """Collects many small programs into one model, which is compiled once."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.inputs, self.bodies = {}, []

    def array(self, shape, dtype):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return self.numbers.standard_normal(shape).astype(dtype)
        limits = np.iinfo(dtype)
        return self.numbers.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def operand(self, shape, dtype, forms=("input", "input", "transposed", "computed")):
        """A function that finds the operand among the model's inputs."""
        form, name = self.random.choice(forms), f"x{len(self.inputs)}"
        array = self.array(shape, dtype)
        if form == "constant":
            return lambda values: next(iter(values.values())).builder.constant(array)
        if form == "transposed":
            perm = self.random.sample(range(len(shape)), len(shape))
            self.inputs[name] = array.transpose(np.argsort(perm)).copy()
            return lambda values: core.transpose(values[name], perm=perm)
        self.inputs[name] = array
        return lambda values: core.max(values[name], 1) if form == "computed" else values[name]

    def weight(self, shape, dtype):
        return self.operand(shape, dtype, ("constant", "constant", "input", "transposed"))

    def add(self, op, *operands, **attrs):
        ending = self.random.choice(["none", "bias", "long", "transposed"])

        def body(values):
            y = op(*(operand(values) for operand in operands), **attrs)
            if ending == "bias":
                return core.max(y + np.arange(y.shape[-1]), 0)
            if ending == "long" and y.dtype == np.float32:
                return y * core.tanh(core.exp(y * 0.001))
            if ending == "transposed":
                return core.transpose(y, perm=(y.rank - 1, *range(y.rank - 1)))
            return y

        self.bodies.append((body, op.__name__, attrs))

    def window(self, rank, widest=5):
        def each(*choices):
            return tuple(self.random.choice(choices) for _ in range(rank))

        while True:
            space, window = each(1, 2, 5, 7, *[12, 23] * (rank < 3)), each(1, 1, 2, 3, 3, widest)
            attrs = {"strides": each(1, 1, 2, 3), "dilations": each(1, 1, 1, 2)}
            attrs |= {"low": each(0, 0, 1, 3), "high": each(0, 0, 1, 2)}
            if min(windows_along(space, window, **attrs)) > 0:
                return (self.random.choice([1, 1, 2]), *space), window, attrs

    def check(self, **options):
        def program(*values):
            named = dict(zip(self.inputs, values, strict=True))
            return [body(named) for body, _, _ in self.bodies]

        specs = {name: Spec(x.shape, x.dtype) for name, x in self.inputs.items()}
        module = build_program(specs, program)
        model = af.compile(module, cache=False, **options)
        expected = af.compile(module, engine="reference")(**self.inputs)
        for got, wanted, case in zip(model(**self.inputs), expected, self.bodies, strict=True):
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
            if wanted.dtype.kind == "f":
                step = {2: 2e-3, 4: 1e-5, 8: 1e-13}[wanted.dtype.itemsize]
                largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
                np.testing.assert_allclose(got, wanted, 0, step * largest, err_msg=str(case))
            else:
                np.testing.assert_array_equal(got, wanted, err_msg=str(case))
        return [kernel.template for kernel in model.specialise({}).kernels]


def machine(seed):
    return {"threads": 1 + seed % 3, "cpu": WIDE_HOST if seed % 2 else None}


@pytest.mark.parametrize("seed", SEEDS)
def test_matmul(seed):
    cases = Cases(seed)
    for _ in range(10):
        pick, dtype = cases.random.choice, cases.random.choice(DTYPES)
        batch = pick([(), (), (3,), (2, 2)])
        m, k, n = (pick([1, 2, 7, 16, 33, 70, 130]) for _ in range(3))
        a, b = cases.operand((*batch, m, k), dtype), cases.weight((*pick([batch, ()]), k, n), dtype)
        cases.add(core.matmul, a, b)
    cases.check(**machine(seed))


@pytest.mark.parametrize("threads", [1, 2])
def test_products_larger_than_the_cache(threads):
    cases = Cases(threads)
    for m, k, n in [(40, 700, 1001), (1500, 400, 300), (1, 2000, 1000)]:
        b = cases.operand((k, n), "float32", ["constant"])
        cases.add(core.matmul, cases.operand((m, k), "float32"), b)
    cases.check(threads=threads)


@pytest.mark.parametrize("op", [core.conv, core.conv_transpose])
@pytest.mark.parametrize("seed", SEEDS)
def test_convolution(op, seed):
    cases = Cases(seed)
    while len(cases.bodies) < 7:
        pick, dtype = cases.random.choice, cases.random.choice(DTYPES)
        image, window, attrs = cases.window(pick([1, 2, 2, 2, 3]))
        groups, channels, columns = pick([1, 1, 2, 3]), pick([1, 3, 8, 17]), pick([1, 5, 16, 40])
        if op is core.conv_transpose:
            attrs["low"] = tuple(
                min(n, k - 1) - pick([0, 0, 1]) for n, k in zip(attrs["low"], window)
            )
            attrs["high"] = tuple(-(n % 2) for n in attrs["high"])
        x = cases.operand((*image, channels * groups), dtype)
        cases.add(
            op,
            x,
            cases.weight((*window, channels, columns * groups), dtype),
            groups=groups,
            **attrs,
        )
    cases.check(**machine(seed), strict_floats=seed % 4 == 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_depthwise_and_pools(seed):
    cases = Cases(seed)
    for _ in range(5):
        pick, dtype = cases.random.choice, cases.random.choice(DTYPES)
        image, window, attrs = cases.window(pick([1, 2, 2, 2, 3]), pick([5, 13]))
        channels = pick([2, 8, 19, 48])
        x = cases.operand((*image, channels), dtype)
        group = math.gcd(pick([1, 1, 2, 4, 8]), channels)
        w = cases.weight((*window, group, channels), dtype)
        cases.add(core.conv, x, w, groups=channels // group, **attrs)
        cases.add(core.pool, x, kind=pick(["max", "min", "add"]), window=window, **attrs)
    cases.check(**machine(seed))


@pytest.mark.parametrize("strict_floats", [False, True])
def test_large_transposed_convolution(strict_floats):
    cases = Cases(0)
    x, w = cases.operand((1, 20, 21, 16), "float32"), cases.weight((3, 4, 8, 24), "float32")
    attrs = {"strides": (2, 3), "dilations": (1, 2), "low": (1, -1), "high": (0, 2), "groups": 2}
    cases.add(core.conv_transpose, x, w, **attrs)
    cases.check(strict_floats=strict_floats)


def three_by_three(cases, image, columns, low=(1, 1), high=(1, 1)):
    w = cases.operand((3, 3, image[-1], columns), "float32", ["constant"])
    attrs = {"strides": (1, 1), "dilations": (1, 1), "low": low, "high": high}
    cases.add(core.conv, cases.operand(image, "float32"), w, **attrs)


@pytest.mark.parametrize("seed", SEEDS)
def test_winograd(seed):
    cases = Cases(seed)
    pick = cases.random.choice
    for image in [(1, 45, 38, 35), (2, 13, 11, 140), (1, 6, 5, 300)]:
        pads = [(pick([0, 1, 2]), pick([0, 1, 1])) for _ in range(2)]
        three_by_three(cases, image, pick([100, 128, 141]), *pads)
    assert any("winograd" in template for template in cases.check(**machine(seed)))


def test_strict_floats_turns_winograd_off():
    cases = Cases(0)
    three_by_three(cases, (1, 40, 40, 32), 32)
    assert not any("winograd" in template for template in cases.check(strict_floats=True))


def quantised_cases():
    cases = Cases(0)
    for stored, zero in [("uint8", 131), ("int8", -7), ("uint8", 0), ("uint8", None)]:
        point = cases.operand((), stored, ["input"]) if zero is None else None

        def centred(shape, stored=stored, zero=zero, point=point):
            x = cases.operand(shape, stored, ["input"])
            return lambda values: (
                core.cast(x(values), dtype="int16")
                - (core.cast(point(values), dtype="int16") if point else zero)
            )

        def weight(shape, most):
            array = cases.numbers.choice([-most - 1, most, 3], shape).astype(np.int16)
            return lambda values: values["x0"].builder.constant(array)

        cases.add(core.matmul, centred((13, 50)), weight((50, 37), 127))
        for most in (63, 65):
            cases.add(core.matmul, centred((2, 9, 64)), weight((64, 32), most))
        attrs = {"strides": (1, 2), "dilations": (1, 1), "low": (1, 1), "high": (1, 0)}
        cases.add(core.conv, centred((1, 6, 9, 5)), weight((3, 3, 5, 20), 127), **attrs)
    return cases


def test_quantised_products_are_exact():
    quantised_cases().check()


@pytest.mark.parametrize("weight", [-65, -64, 64, 65])
def test_sums_of_the_largest_bytes_do_not_saturate(weight):
    def program(x):
        return core.matmul(x, x.builder.constant(np.full((8, 16), weight, np.int8)))

    x = np.full((3, 8), 255, np.uint8)
    (y,) = af.compile(build_program({"x": Spec(x.shape, x.dtype)}, program))(x)
    np.testing.assert_array_equal(y, np.full((3, 16), 8 * 255 * weight))


def test_byte_dot_products_with_the_instruction_spelled_out(monkeypatch):
    """Checks the packing and the loops for VNNI on CPUs that lack it too."""
    calls = []

    def add_quads(total, left, right):
        calls.append(total.lanes)
        wide = left.bitcast(products.U8).convert(products.I32)
        terms = wide * right.bitcast(products.I8).convert(products.I32)
        return sum((terms.shuffle(range(i, terms.lanes, 4)) for i in range(4)), total)

    monkeypatch.setattr(products, "has_byte_dot_product", lambda target: True)
    monkeypatch.setattr(products, "add_quads", add_quads)
    quantised_cases().check()
    assert calls
