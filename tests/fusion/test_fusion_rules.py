"""The fuse pass itself: rules from plugins, reasons, limits, and the record that it leaves."""

import importlib.util
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from xdsl.parser import Parser

import anchorfuse as af
from anchorfuse.dialects import core
from anchorfuse.dialects.kernel.ops import FusedOp, fingerprint, layout_of, may_overwrite
from anchorfuse.dialects.program import build_program
from anchorfuse.dialects.shapes import Spec
from anchorfuse.driver.settings import Settings
from anchorfuse.extend import Plugin, fusion_rule
from anchorfuse.rewrites.fusion import FusePass
from anchorfuse.rewrites.fusion.report import reasons_of
from anchorfuse.rewrites.fusion.rule import MOST_MEMBERS

_spec = importlib.util.spec_from_file_location(
    "graphs", Path(__file__).with_name("random_graphs.py")
)
graphs = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(graphs)


def program(body, *shapes):
    return build_program({f"x{i}": Spec(s, np.dtype("f4")) for i, s in enumerate(shapes)}, body)


def fused(module, **settings):
    FusePass().apply(Settings(**settings).context(), module)
    module.verify()
    return [op for op in module.walk() if isinstance(op, FusedOp)]


@pytest.mark.parametrize("seed", range(48))
def test_fused_unfused_and_reference_agree(seed):
    graphs.check(seed)


@pytest.mark.parametrize("seed", range(100, 130))
def test_fusion_is_deterministic_and_its_record_survives_text(seed):
    first, second = (graphs.random_program(seed)[0] for _ in range(2))
    kernels = fused(first)
    fused(second)
    assert str(first) == str(second)
    parsed = Parser(Settings().context(), str(first)).parse_module()
    parsed.verify()
    again = [op for op in parsed.walk() if isinstance(op, FusedOp)]
    assert list(map(fingerprint, again)) == list(map(fingerprint, kernels))
    for kernel in again:
        layout_of(kernel).check()


def costly_broadcast(x, y):
    return core.sin(x) + y


@fusion_rule(producer="map", consumer="map")
def always_sines(merge):
    """A sine is never stored."""
    return "core.sin" in merge.producer.ops or "the producer has no sine"


def test_a_plugin_adds_a_rule():
    shapes = (512,), (256, 512)
    assert len(fused(program(costly_broadcast, *shapes))) == 2
    plugin = Plugin("sines", rules=lambda: [always_sines])
    [kernel] = fused(program(costly_broadcast, *shapes), plugins=[plugin])
    assert [step[0] for step in kernel.attrs["steps"]] == ["always_sines"]
    off = fused(program(costly_broadcast, *shapes), rules=[always_sines], disable=["always_sines"])
    assert len(off) == 2


def test_no_rule_can_force_what_cannot_be_lowered(agree, noise):
    kinds = ("map", "reduction", "contraction", "serial")

    @fusion_rule(producer=kinds, consumer=kinds)
    def everything(merge):
        return True

    def body(x):
        y = core.matmul(x, core.exp(x))
        y = core.scan(y + core.transpose(y, perm=(1, 0)), kind="max", axis=0)
        return core.reduce(y, kind="add", axes=(0,))

    assert len(agree(body, noise(9, 9), rules=[everything], atol=1e-4)) == 5


def test_a_rule_that_raises_is_blamed():
    @fusion_rule(producer="map", consumer="map")
    def misspelt(merge):
        return merge.produser

    with pytest.raises(af.Error, match=r"test_fusion_rules.py:\d+: error: fusion rule misspelt"):
        fused(program(costly_broadcast, (512,), (256, 512)), rules=[misspelt])


def test_an_unknown_kind_is_refused():
    with pytest.raises(af.Error, match="not a kind of kernel"):
        fusion_rule(producer="elementwise", consumer="map")


def test_each_boundary_has_a_reason():
    module = program(lambda x, y: core.exp(x) + y, (512,), (256, 512))
    ctx = Settings(rules=[always_sines], explain=["always_sines"]).context()
    ctx.notes_reasons = True
    FusePass().apply(ctx, module)
    [reason] = [
        r for op in module.walk() if isinstance(op, FusedOp) for r in reasons_of(op).values()
    ]
    assert "inline: repeated work" in reason
    assert "always_sines: the producer has no sine" in reason
    [remark] = ctx.remarks
    assert remark.endswith("does not join core.exp and core.add: the producer has no sine")


def test_a_kernel_has_a_bounded_size():
    def chain(x):
        for _ in range(300):
            x = core.tanh(x)
        return x

    sizes = [len(kernel.members) for kernel in fused(program(chain, (8,)))]
    assert (sum(sizes), max(sizes), len(sizes)) == (300, MOST_MEMBERS, 3)


def test_a_chain_of_diamonds_does_not_double_at_each(agree, noise):
    cuts = (0, 3), (3, 37)

    def rolls(x):
        for _ in range(14):
            head, tail = (core.slice(x, starts=(a,), shape=(n,), steps=(1,)) for a, n in cuts)
            x = core.max(x * 0.9, core.concat(tail, head, axis=0))
        return x

    for kernel in fused(program(rolls, (40,))):
        assert len(layout_of(kernel).uses) < 1000
    agree(rolls, noise(40))


def row_sums(x):
    return core.broadcast(core.reduce(x, kind="add", axes=(1,)), shape=x.shape, axes=(0,))


@pytest.mark.parametrize(
    ("body", "safe"),
    [
        (lambda x, y: x + y, True),
        (lambda x, y: core.reshape(x, shape=(16,)) + core.reshape(y, shape=(16,)), True),
        (lambda x, y: x + core.transpose(x, perm=(1, 0)) + y, False),
        (lambda x, y: core.cast(x + y, dtype=np.float64), False),
        (lambda x, y: x / row_sums(x) + y, True),
        (lambda x, y: (x * 2, x / row_sums(x) + y), False),
        (lambda x, y: core.matmul(y, y) + x, True),
        (lambda x, y: core.matmul(x, y) + x, False),
    ],
)
def test_when_the_first_result_may_overwrite_the_first_input(body, safe):
    [kernel] = fused(program(body, (4, 4), (4, 4)))
    x = kernel.parent.args[0]
    first = kernel.parent.last_op.operands[0]
    assert may_overwrite(kernel, first.index, list(kernel.operands).index(x)) is safe


def test_fingerprints_tell_scalars_apart_but_not_weights():
    def key(constant):
        return fingerprint(fused(program(lambda x: x * np.float32(constant), (3,)))[0])

    assert key([1, 2, 3]) == key([4, 5, 6])
    assert key(0.0) != key(-0.0)


@pytest.mark.parametrize("between", [core.abs, lambda x: x])
def test_a_chain_of_shuffles_keeps_its_indices_short(agree, noise, between):
    def shuffles(x):
        for _ in range(14):
            x = between(core.reshape(core.transpose(x, perm=(1, 0)), shape=(35, 6)))
        return x

    agree(shuffles, noise(35, 6))


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 30))]
)
def test_one_compile_is_right_at_five_shapes(seed, monkeypatch):
    monkeypatch.setitem(sys.modules, "random_graphs", graphs)
    runpy.run_path(str(Path(__file__).with_name("open_graphs.py")))["check"](seed)


def test_slices_move_up_to_products_and_take_the_same_rows(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    count_moved = runpy.run_path(str(Path(__file__).with_name("sliced_graphs.py")))["count_moved"]
    assert count_moved(range(120)) >= 15


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 40))]
)
def test_sizes_from_data_are_right_even_when_they_are_0(seed, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    runpy.run_path(str(Path(__file__).with_name("data_graphs.py")))["check"](seed)
