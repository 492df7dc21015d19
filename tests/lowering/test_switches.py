"""Each mechanism and built-in joining rule leaves a mark that is gone when it is switched off."""

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.driver.compiler import Compiler
from anchorfuse.driver.mechanisms import MECHANISMS
from anchorfuse.driver.pipeline import LADDER, passes_named, run_passes
from anchorfuse.driver.settings import Settings
from anchorfuse.extend import Spec, build_program, compositions, core
from anchorfuse.lowering.chains.rules import RULES as CHAIN_RULES
from anchorfuse.rewrites.fusion.rules import RULES


def w(*shape):
    return np.random.default_rng(0).standard_normal(shape, "f")


def conv(x, columns, size=3, groups=1):
    attrs = {"strides": (1, 1), "dilations": (1, 1), "low": (size // 2,) * 2}
    weight = w(size, size, x.shape[-1] // groups, columns)
    return core.conv(x, weight, high=attrs["low"], groups=groups, **attrs)


def total(x):
    return core.reduce(x, kind="add", axes=(x.rank - 1,))


def turned(x, *perm):
    return core.transpose(x, perm=perm)


def scan(x):
    return core.scan(x, kind="add", axis=0)


def softmax(x):
    return compositions.softmax(x, -1)


def product(x):
    return core.matmul(x, w(x.shape[-1], 512))


def quantised(x):
    stored = core.cast(x, dtype=np.dtype("uint8"))
    return core.matmul(core.cast(stored, dtype=np.dtype("int16")), (w(64, 32) * 9).astype("int16"))


def between_convs(x):
    y = turned(conv(x, 8), 0, 3, 1, 2)
    return conv(turned(core.concat(y, core.exp(y), axis=1), 0, 2, 3, 1), 8)


def upsampled(x):
    attrs = {"strides": (2, 2), "dilations": (1, 1), "low": (0, 0), "high": (0, 0)}
    return core.conv_transpose(x, w(2, 2, 32, 32), **attrs)


def norm(x):
    y = compositions.layer_norm(turned(x, 0, 2, 3, 1), None, None, epsilon=1e-5)
    return turned(y * w(96) + w(96), 0, 3, 1, 2)


def gate(x):
    a, b = compositions.split(product(x), 2, -1)
    return a * core.tanh(b)


def fan(x, *ends):
    y = core.exp(x)
    return [end(y) for end in ends]


def masked_twice(x):
    places = compositions.arange(x.builder, 512)
    seen = places <= core.reshape(places, shape=(512, 1))
    for _ in range(2):
        x = core.matmul(softmax(core.select(seen, core.matmul(x, turned(x, 0, 2, 1)), -np.inf)), x)
    return x


def denormal(x):
    return core.matmul(x, np.where(np.eye(8) > 0, np.float32(1e-40), w(8, 8)))


# The program, its input's shape, and a mark in the IR: present, or after "!" absent.
CASES = {
    "fusion": (lambda x: core.exp(core.sin(x)), (8,), "steps"),
    "tiled-transpose": (lambda x: turned(x, 1, 0), (64, 64), "transposes = true"),
    "row-cache": (softmax, (8, 64), "keeps = true"),
    "loop-blocking": (lambda x: x + turned(x, 1, 0, 2), (64, 64, 64), "block = 8"),
    "split-rows": (total, (1 << 18,), "!pieces = 1,"),
    "in-place": (lambda x: scan(softmax(scan(x))), (16, 16), "af.live_bytes = 1024"),
    "write-into-concats": (
        lambda x: core.concat(scan(x), product(x), axis=1), (8, 8), "!schedule<map"
    ),
    "tight-arena": (core.exp, (8,), "af.guard_bytes = 0"),
    "channels-last": (between_convs, (1, 5, 5, 8), "!core.transpose"),
    "winograd": (lambda x: core.tanh(conv(core.tanh(x), 64)), (1, 28, 28, 64), "<winograd"),
    "depthwise": (lambda x: conv(x, 16, groups=16), (1, 9, 9, 16), "<depthwise"),
    "cache-blocking": (product, (600, 512), "!blocks = 1,"),
    "prefetch": (product, (64, 512), "prefetch = weights"),
    "transposed-phases": (upsampled, (1, 16, 16, 32), "!core.pad"),
    "sliced-rows": (
        lambda x: compositions.slice_axis(softmax(product(x)), 0, 0, 1), (9, 8), "!tensor<9x512"
    ),
    "flush-weights": (denormal, (4, 8), "!e-4"),
    "narrow-weights": (
        lambda x: core.matmul(x, w(64, 512).astype("f2").astype("f4")), (8, 64), "1, float16)"
    ),
    "few-rows": (
        lambda x: core.matmul(core.reshape(total(x), shape=(1, 64)), x), (64, 64), "few_tasks"
    ),
    "skip-hidden": (masked_twice, (2, 512, 8), "skip_hidden = true"),
    "masks": (masked_twice, (2, 512, 8), "!memref<512x512xi1>"),
    "byte-products": (quantised, (8, 64), "products = small_quads"),
    "integer-dot-products": (quantised, (8, 64), "products = small_quads"),
    "epilogue": (lambda x: core.exp(product(x)), (8, 8), '"epilogue"'),
    "row-epilogue": (lambda x: core.exp(total(x)), (8, 8), '"row-epilogue"'),
    "inline": (lambda x: core.exp(core.sin(x)), (8,), '"inline"'),
    "anchor": (lambda x: fan(x, core.sin, core.cos), (8, 8), '"anchor"'),
    "anchor-rows": (lambda x: fan(x, core.sin, total), (8, 8), '"anchor-rows"'),
    "rows": (softmax, (8, 64), '"rows"'),
    "whole-norm": (norm, (1, 96, 28, 28), '"whole-norm"'),
    "prologue": (lambda x: product(core.abs(x)), (8, 8), '"prologue"'),
    "horizontal": (lambda x: [core.sin(x), core.cos(x)], (8, 8), '"horizontal"'),
    "attention": (lambda x: product(softmax(core.matmul(x, w(16, 64)))), (512, 16), "<rows"),
    "line-chains": (lambda x: conv(conv(x, 48, 1), 48, groups=48), (1, 200, 30, 8), "<lines"),
    "gated-product": (gate, (8, 8), "<gated"),
}  # fmt: skip


def planned(body, shape, **settings):
    module = build_program({"x": Spec(shape, np.dtype("float32"))}, body)
    ctx = Settings(cpu="haswell", triple="x86_64-linux-gnu", cache=False, **settings).context()
    run_passes(ctx, module, passes_named(ctx, LADDER[: LADDER.index("emit-loops")]))
    return str(module)


SWITCHES = {*MECHANISMS, *(rule.name for rule in (*RULES, *CHAIN_RULES))}


@pytest.mark.parametrize("name", sorted(SWITCHES - {"open-shapes"}))
def test_a_switch_shows(name):
    body, shape, mark = CASES[name]
    on, off = (mark.lstrip("!") in planned(body, shape, threads=1, disable=d) for d in ([], [name]))
    assert (on, off) == ((False, True) if mark[0] == "!" else (True, False))


@pytest.mark.parametrize(
    ("body", "shape", "alone"),
    [
        (core.exp, (1 << 18,), "tasks = 1>"),
        (softmax, (512, 512), "tasks = 1>"),
        (lambda x: core.matmul(x, w(64, 64)), (512, 64), "blocks = 1, chunks = 1,"),
        (lambda x: conv(x, 16, groups=16), (1, 64, 64, 16), "tasks = 1>"),
    ],
)
def test_threads_share_the_work(body, shape, alone):
    assert [alone in planned(body, shape, threads=n) for n in (1, 2)] == [True, False]


@pytest.mark.parametrize(("disable", "compiles"), [([], 1), (["open-shapes"], 2)])
def test_open_shapes_compile_once(tmp_path, monkeypatch, disable, compiles):
    lowered, lower = [], Compiler.lower
    monkeypatch.setattr(Compiler, "lower", lambda *xs: lowered.append(1) or lower(*xs))
    (path := tmp_path / "m.relay").write_text(
        "def @main(%x: Tensor[(?, 4), float32]) { negative(%x) }"
    )
    model = af.compile(path, cache=False, disable=disable)
    for x in (w(5, 4), w(9, 4)):
        np.testing.assert_array_equal(model(x)[0], -x)
    assert len(lowered) == compiles
