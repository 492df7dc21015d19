"""Every elementwise op on every dtype, compiled, against its NumPy meaning on awkward values."""

import platform
import re

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.dialects import core
from anchorfuse.dialects.core import ops
from anchorfuse.dialects.program import build_program
from anchorfuse.dialects.shapes import DTYPES, Spec
from anchorfuse.driver.pipeline import LADDER, passes_named, run_passes
from anchorfuse.driver.settings import Settings
from anchorfuse.runtime.codegen import assembly

# The older CPU has neither fused multiply-add nor float16.
CPUS = [None, "x86-64-v2"] if platform.machine() == "x86_64" else [None]
PLAIN = [
    op
    for op in ops.CORE_OPS
    if issubclass(op, ops.ElementwiseOp) and not op.ATTRS and op is not ops.SelectOp
]
APPROXIMATE = {
    ops.ExpOp,
    ops.LogOp,
    ops.TanhOp,
    ops.ErfOp,
    ops.SinOp,
    ops.CosOp,
    ops.AtanOp,
    ops.PowOp,
}
LAST_PLACES = 6  # Ours and NumPy's errors together.


def awkward(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [0, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 7, 127.9, 255.5, 1000.25, 65504, 65520, 1e-7, 6e-5]
        sizes += [2.0**n for n in (23, 31, 32, 52, 63, 64)] + [2.0**23 - 0.5, 1 + 2**-11 + 2**-40]
        sizes += [info.max, info.tiny, info.smallest_subnormal, 1 + info.eps, np.inf]
        with np.errstate(over="ignore"):
            return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)
    info = np.iinfo(dtype)
    numbers = [
        0,
        1,
        2,
        3,
        7,
        info.bits - 1,
        info.bits,
        100,
        2049,
        65519,
        65520,
        2**24 + 1,
        2**53 + 1,
    ]
    numbers += [-n for n in numbers] + [info.min, info.min + 1, info.max - 1, info.max]
    return np.array([n for n in numbers if info.min <= n <= info.max], dtype)


def every_case(dtype):
    cases = [(op, "ab"[: op.ARITY], {}) for op in PLAIN if dtype.kind in op.KINDS]
    cases += [(ops.CastOp, "a", {"dtype": to}) for to in DTYPES]
    alike = [to for to in DTYPES if to.itemsize == dtype.itemsize and bool not in (to, dtype)]
    return cases + [(ops.BitcastOp, "a", {"dtype": to}) for to in alike]


def program(cases, size, dtype):
    def body(a, b):
        named = {"a": a, "b": b}
        return [a.apply(op, [named.get(x, x) for x in xs], attrs) for op, xs, attrs in cases]

    return build_program(dict.fromkeys("ab", Spec((size,), dtype)), body)


def assert_same(found, wanted, label, last_places=0, zeros_have_signs=True):
    assert found.dtype == wanted.dtype, label
    right = found == wanted
    if wanted.dtype.kind == "f":
        with np.errstate(all="ignore"):
            near = np.abs(found.astype(float) - wanted) <= last_places * np.spacing(np.abs(wanted))
        right |= near & np.isfinite(found) & (np.abs(wanted) < np.finfo(wanted.dtype).max)
        if zeros_have_signs:
            right &= np.signbit(found) == np.signbit(wanted)
        right |= np.isnan(found) & np.isnan(wanted)
    assert right.all(), f"{label}: {found[~right]} for {wanted[~right]} at {np.flatnonzero(~right)}"


def check(cases, a, b, approximate=APPROXIMATE, **options):
    results = af.compile(program(cases, a.size, a.dtype), cache=False, **options)(a, b)
    for (op, names, attrs), found in zip(cases, results, strict=True):
        operands = [
            {"a": a, "b": b}[x] if isinstance(x, str) else np.full_like(a, x) for x in names
        ]
        last_places = (1 if a.dtype == np.float16 else LAST_PLACES) if op in approximate else 0
        label, signs = f"{op.name} {names} {attrs}", op not in (ops.MaxOp, ops.MinOp)
        assert_same(found, op.compute(operands, attrs), label, last_places, signs)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_op_on_every_pair(dtype, cpu):
    a, b = (grid.ravel() for grid in np.meshgrid(awkward(dtype), awkward(dtype)))
    check(every_case(dtype), a, b, cpu=cpu)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "dtype", list(map(np.dtype, ["float32", "float64", "int8", "int64", "uint32"])), ids=str
)
def test_constant_operands(dtype, strict):
    numbers = {
        "f": [0, 1, -1, 2, 3, 4, 0.5, -0.5, 49, np.nan],
        "i": [0, 1, -1, 2, 7, -3, 100],
        "u": [0, 1, 2, 7, 100],
    }[dtype.kind]
    kinds = [ops.DivOp, ops.PowOp, ops.MaxOp, ops.MinOp]
    kinds += [] if dtype.kind == "f" else [ops.RemOp, ops.ShlOp, ops.ShrOp]
    cases = [(op, ("a", n), {}) for op in kinds for n in numbers]
    a = awkward(dtype)
    check(cases, a, a, {ops.PowOp} if strict else {ops.PowOp, ops.DivOp}, strict_floats=strict)


def run(body, x, **options):
    module = build_program({"x": Spec(x.shape, x.dtype)}, body)
    return af.compile(module, cache=False, **options)(x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_quotients_by_a_constant_stay_exact(dtype):
    divisors, x = (3, 7, 41, 49, 255), np.arange(-50_000, 50_000).astype(dtype)
    floors = run(lambda x: [core.floor(x / n) for n in divisors], x)
    for n, found in zip(divisors, floors, strict=True):
        np.testing.assert_array_equal(found, x // n)


@pytest.mark.parametrize(
    "dtype", list(map(np.dtype, ["int8", "uint8", "int16", "int32", "uint32"])), ids=str
)
def test_cast_of_a_clamped_float(dtype):
    x, info = awkward(np.dtype(np.float32)), np.iinfo(dtype)
    (found,) = run(
        lambda x: core.cast(core.round(core.min(core.max(x, info.min), info.max)), dtype=dtype), x
    )
    np.testing.assert_array_equal(
        found, ops.CastOp.compute([np.rint(x.clip(info.min, info.max))], {"dtype": dtype})
    )


@pytest.mark.parametrize("cpu", CPUS)
def test_every_float16_and_every_tie_between_two(cpu):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    (wide,) = run(lambda x: core.cast(x, dtype=np.float64), halves, cpu=cpu)
    with np.errstate(all="ignore"):
        assert_same(wide, halves.astype(np.float64), "widened")
        ties = (wide[1:] + wide[:-1]) / 2
        x = np.concatenate([wide, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        (narrow,) = run(lambda x: core.cast(x, dtype=np.float16), x, cpu=cpu)
        assert_same(narrow, x.astype(np.float16), "narrowed")


@pytest.mark.parametrize("bad", [-1, 5, 2**40])
def test_an_index_out_of_range_fails_the_run(bad):
    x = np.arange(19) % 5
    model = af.compile(
        build_program({"x": Spec(x.shape, x.dtype)}, lambda x: core.check_index(x, size=5))
    )
    for place in (0, 6, 18):
        with pytest.raises(af.Error, match="out of range for an axis of size 5"):
            model(np.where(np.arange(19) == place, bad, x))
    np.testing.assert_array_equal(model(x)[0], x)


@pytest.mark.parametrize("dtype", list(map(np.dtype, ["float16", "float64", "uint64"])), ids=str)
@pytest.mark.parametrize(
    ("triple", "cpu"),
    [("x86_64-unknown-linux-gnu", "x86-64-v4"), ("aarch64-unknown-linux-gnu", "generic")],
)
def test_other_cpus_call_no_library(triple, cpu, dtype):
    ctx, module = (
        Settings(cpu=cpu, triple=triple).context({}),
        program(every_case(dtype), 19, dtype),
    )
    run_passes(ctx, module, passes_named(ctx, LADDER))
    text = assembly(module, ctx.options)
    called = set(re.findall(r"^\s+(?:callq?|bl|jmp|b)\s+\*?([A-Za-z_][\w.]*)", text, re.MULTILINE))
    assert "kernel." in text
    assert called <= set(re.findall(r"^([\w.]+):", text, re.MULTILINE))
