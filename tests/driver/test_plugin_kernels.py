"""Plugins that reach below `core`: scalar code, templates, C functions and placed passes."""

import pickle
import re
import runpy
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from xdsl.ir import Dialect
from xdsl.passes import ModulePass

import anchorfuse as af
from anchorfuse.driver.compiler import Compiler
from anchorfuse.extend import (
    CFunction,
    CoreOp,
    ElementwiseOp,
    Legalisations,
    Packing,
    Plugin,
    Rewrite,
    Spec,
    Tensor,
    build_program,
    core,
    core_op,
    declare,
    op,
    rewrite,
    rule,
    template,
    term,
)

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
FILTER = runpy.run_path(str(EXAMPLE / "anchorfuse_filter.py"))
F32 = np.dtype("float32")
X = np.random.default_rng(0).standard_normal((6, 21), F32)
W = np.random.default_rng(1).standard_normal((21, 5), F32)
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def program(body, x=X):
    return build_program({"x": Spec(x.shape, x.dtype)}, body)


def kernels(body, plugin, x=X, **options):
    """Once they are shown to agree with the reference engine."""
    module = program(body, x)
    model = af.compile(module, plugins=plugin, cache=False, disable="tight-arena", **options)
    [wanted] = af.compile(module, plugins=plugin, engine="reference")(x)
    step = 2e-3 if x.dtype == "float16" else 1e-5
    np.testing.assert_allclose(model(x)[0], wanted, step, step, strict=True)
    return model.kernels


def offering(*ops, templates=(), **fields):
    dialects = {"mine": lambda: Dialect("mine", list(ops))}
    return Plugin("mine", dialects=dialects, templates=lambda: templates, **fields)


def refusal(body, plugin):
    with pytest.raises(af.Error) as caught:
        af.compile(program(body), plugins=plugin, cache=False)
    assert "internal failure" not in str(caught.value)
    return str(caught.value)


def blamed_line(message):
    line = re.match(rf"{re.escape(__file__)}:(\d+)", message)
    assert line, message
    return Path(__file__).read_text().splitlines()[int(line[1]) - 1].strip()


@pytest.mark.parametrize("threads", [1, 3])
def test_the_examples_filter_reads_a_view_and_takes_an_epilogue(threads):
    def body(x):
        turned = core.transpose(x, perm=(1, 0))
        return core.tanh(term(FILTER["DecayOp"], turned, by=0.75))

    x = np.random.default_rng(0).standard_normal((700, 66), F32)
    [kernel] = kernels(body, FILTER["PLUGIN"], x, threads=threads)
    assert kernel.schedule.startswith("recurrence, rows = 3, tasks = ")
    assert kernel.schedule.endswith("tasks = 1") == (threads == 1)


def test_the_examples_rule_produces_its_op():
    x, path = X.ravel()[:24].reshape(8, 3), EXAMPLE / "tests/filter.mlir"
    model = af.compile(path, plugins=FILTER["PLUGIN"])
    assert [kernel.ops for kernel in model.kernels] == [("filter.decay", "core.tanh")]
    np.testing.assert_allclose(model(x)[0], af.compile(path, engine="reference")(x)[0], 1e-5)


def elementwise(scalar=None):
    @core_op
    class LeakOp(ElementwiseOp):
        name = "mine.leak"

        @staticmethod
        def infer(x, *, by):
            return x

        @staticmethod
        def evaluate(x, *, by):
            return np.where(x < 0, np.expm1(x) * by, x).astype(x.dtype)

    if scalar:
        LeakOp.scalar = staticmethod(scalar)
    return LeakOp


def leak_code(x, *, by):
    return core.select(x < 0, (core.exp(x) - 1) * by, x)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_scalar_code_fuses_into_a_product_and_a_reduction(dtype):
    leak = elementwise(leak_code)

    def body(x):
        y = term(leak, core.matmul(x, W.astype(dtype)), by=0.5)
        return core.reduce(term(leak, core.concat(y, x, axis=1), by=2.0), kind="max", axes=(1,))

    found = kernels(body, offering(leak), X.astype(dtype))
    assert len(found) == 2 and sum(kernel.ops.count("mine.leak") for kernel in found) == 2


def test_scalar_code_leaves_dimensions_open(tmp_path):
    leak = elementwise(leak_code)

    @rule
    def to_leak(x: Tensor) -> Rewrite:
        return rewrite(core.tanh(x), to=op(leak)(x, by=0.5))

    (path := tmp_path / "m.relay").write_text(
        "def @main(%x: Tensor[(?, ?), float32]) { tanh(transpose(%x)) }"
    )
    model = af.compile(path, plugins=offering(leak), rules=[to_leak])
    for x in (X, X[:1], X[:2, :3]):
        np.testing.assert_allclose(model(x)[0], leak.evaluate(x.T, by=0.5), atol=1e-6)
    assert model.variants == 1


def test_bad_scalar_code_is_blamed():
    def forgets(x, *, by):
        return x < by

    def branches(x, *, by):
        return x if x > 0 else x * by

    for code, said, line in [
        (forgets, "must return a vector of float32", "def forgets"),
        (branches, "use core.select", "return x if"),
    ]:
        leak = elementwise(code)
        message = refusal(lambda x, leak=leak: term(leak, x, by=0.5), offering(leak))
        assert said in message and blamed_line(message).startswith(line)
    bare = elementwise()
    assert "mine.leak has no code" in refusal(lambda x: term(bare, x, by=0.5), offering(bare))


@pytest.mark.parametrize("kind", ["core op", "declared op"])
def test_an_op_that_a_rule_makes_is_legalised(kind):
    @core_op
    class CubeOp(CoreOp):
        name = "mine.cube"
        infer, evaluate = staticmethod(lambda x: x), staticmethod(lambda x: x**3)

    cube, table = CubeOp if kind == "core op" else declare("mine.cube"), Legalisations()
    table.legalises("mine.cube")(lambda x: core.abs(x) * core.abs(x) * x)

    @rule
    def find_cubes(x: Tensor) -> Rewrite:
        return rewrite(x * x * x, to=op(cube)(x))

    rules = {"rules": lambda: [find_cubes]}
    plugin = offering(cube, legalisations={"mine": lambda: table}, **rules)
    [kernel] = kernels(lambda x: x * x * x, plugin)
    assert "core.abs" in kernel.ops
    assert "mine.cube" in (message := refusal(lambda x: x * x * x, offering(cube, **rules)))
    assert "legalisation" in message


def columns_first(weight, factor):
    return (weight.T * factor).ravel()


def product_template(cycles):
    @template("core.matmul")
    def by_dots(site, plan):
        (rows, depth), columns = site.operand(0).shape, site.operand(1).shape[1]
        if not site.is_weight(1):
            plan.decline("it takes a constant")
        weights = site.packed(1, Packing(columns_first, (2,), "float32", depth * columns))
        plan.cycles = cycles

        def dot(e, i):
            row, column = i // columns, i % columns

            def step(k, totals):
                w = e.load(weights, column * depth + k, 1)
                return [site.load(e, 0, [row, k], 1).fma(w, totals[0])]

            [twice] = e.fold(depth, [e.constant(0, "float32", 1)], step)
            site.finish(e, [row, column], twice / 2)

        plan.for_each(rows * columns, cycles, dot)

    return by_dots


@pytest.mark.parametrize(
    ("cycles", "disable", "winner"),
    [(1, [], "by_dots"), (1e9, [], "matmul"), (1, ["by_dots"], "matmul")],
)
def test_templates_compete_by_their_estimates(cycles, disable, winner):
    module = program(lambda x: core.max(core.matmul(x, W), 0))
    plugin = offering(templates=[product_template(cycles)])
    model = af.compile(module, plugins=plugin, disable=disable)
    np.testing.assert_allclose(model(X)[0], np.maximum(X @ W, 0), 1e-5, 1e-5)
    assert [kernel.schedule.partition(",")[0] for kernel in model.kernels] == [winner]


def test_a_template_that_declines_leaves_the_kernel_to_ours():
    plugin = offering(templates=[product_template(1)])
    [kernel] = kernels(lambda x: core.matmul(x, core.transpose(x, perm=(1, 0))), plugin)
    assert kernel.template.startswith("matmul")


def test_a_template_competes_for_a_convolution():
    @template("core.conv")
    def two_taps(site, plan):
        def pixel(e, i):
            taps = [
                site.load(e, 0, [0, i + t, 0], 1) * site.load(e, 1, [t, 0, 0], 1) for t in (0, 1)
            ]
            site.finish(e, [0, i, 0], taps[0] + taps[1])

        plan.for_each(site.anchor.spec.size, 1, pixel)

    def body(x):
        attrs = {"strides": (1,), "dilations": (1,), "low": (0,), "high": (0,)}
        return core.exp(core.conv(x, W[:2, :1, None], **attrs))

    [kernel] = kernels(body, offering(templates=[two_taps]), X.reshape(1, -1, 1))
    assert kernel.template == "two_taps"


def stage_of(body):
    return lambda site, plan: plan.stage(1)(lambda e: body(site, e))


def leaks_a_value(site, e):
    with e.loop(3) as i:
        value = site.load(e, 0, [i, 0], 1)
    site.finish(e, [0, 0], value)


def leaks_an_index(site, e):
    with e.loop(3) as i:
        pass
    site.load(e, 0, [i, 0], 1)


def loads_what_is_packed(site, plan):
    site.packed(1, Packing(columns_first, (1,), F32, W.size))
    plan.stage(1)(lambda e: site.load(e, 1, [0, 0], 1))


def packs_too_little(site, plan):
    site.packed(1, Packing(columns_first, (1,), F32, W.size + 1))
    plan.stage(1)(lambda e: None)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda site, plan: None, "it must add a stage to the plan, or decline"),
        (lambda site, plan: 1 / 0, "ZeroDivisionError"),
        (lambda site, plan: plan.stage(0), "its number of tasks, at least one"),
        (lambda site, plan: plan.choose("by", 0.5, [0.5]), "is a bool, an int or a name"),
        (lambda site, plan: plan.stage(1)(lambda e: plan.switch("a", True)), "inside a stage"),
        (loads_what_is_packed, "operand 1 is packed"),
        (packs_too_little, "it must give 106 of float32"),
        (stage_of(lambda site, e: None), "no stage stores the result"),
        (stage_of(leaks_a_value), "a vector is used outside the loop"),
        (stage_of(leaks_an_index), "an index is used outside its loop"),
        (stage_of(lambda site, e: site.load(e, 0, [0], 1)), "the index needs 2 axes, and has 1"),
        (stage_of(lambda site, e: site.finish(e, [0, 0], e.constant(0, "int32", 1))), "not int32"),
        (
            stage_of(lambda site, e: site.load(e, 0, [0, 0], 2) + site.load(e, 0, [0, 0], 4)),
            "the vectors differ: 2 of float32 and 4 of float32",
        ),
        (
            stage_of(lambda site, e: e.fold(3, [e.constant(0, F32, 1)], lambda i, v: v[0])),
            "a step must return a list",
        ),
    ],
)
def test_a_bad_template_is_blamed(function, message):
    plugin = offering(templates=[template("core.matmul", name="bad")(function)])
    said = refusal(lambda x: core.matmul(x, W), plugin)
    assert message in said and blamed_line(said)


def test_guard_bytes_catch_a_template_that_writes_too_far():
    too_far = stage_of(lambda site, e: site.finish(e, [5, 4], e.constant(1, F32, 4)))
    plugin = offering(templates=[template("core.matmul", name="bad")(too_far)])
    with pytest.raises(af.Error, match="a kernel wrote outside its buffer"):
        kernels(lambda x: core.matmul(x, W), plugin)


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ((), "needs the ops that it is for"),
        (("core.matmull",), "there is no op core.matmull"),
        (("matmul",), "there is no op matmul"),
        (("core.exp",), "maps and reductions share their loops"),
    ],
)
def test_a_template_that_could_never_be_used_is_refused(anchors, message):
    with pytest.raises(af.Error, match=message):
        template(*anchors)


def test_what_a_plugin_offers_as_templates_is_checked():
    taken = template("core.matmul", name="matmul")(lambda site, plan: None)
    assert "two templates are called matmul" in refusal(core.exp, offering(templates=[taken]))
    assert "is not a template" in refusal(core.exp, offering(templates=[leak_code]))


C_SOURCE = """
#include <math.h>
#include <stdint.h>
void hypots(const float *a, const float *b, float *y, int64_t n, double by) {
    for (int64_t i = 0; i < n; i++) y[i] = hypotf(a[i], b[i]) * by;
}
"""
C_PLUGIN = """
from pathlib import Path
import numpy as np
from xdsl.ir import Dialect
from anchorfuse.extend import CFunction, CoreOp, Plugin, core_op

@core_op
class HypotOp(CoreOp):
    name = "c.hypot"
    C_FUNCTION = CFunction("hypots", Path(__file__).with_name("f.c"), lambda a, b, by: (a.size, by))
    infer = staticmethod(lambda a, b, *, by: a)
    evaluate = staticmethod(lambda a, b, *, by: np.hypot(a, b) * by)

PLUGIN = Plugin("c", dialects={"c": lambda: Dialect("c", [HypotOp])})
"""
C_MODEL = """
func.func @main(%x: tensor<6x6xf32>) -> tensor<6x6xf32> {
  %t = core.transpose %x [1, 0] : tensor<6x6xf32> -> tensor<6x6xf32>
  %h = c.hypot %x, %t 2.0 : tensor<6x6xf32>, tensor<6x6xf32> -> tensor<6x6xf32>
  %y = core.neg %h : tensor<6x6xf32> -> tensor<6x6xf32>
  func.return %y : tensor<6x6xf32>
}
"""
SQUARE = X[:, :6].copy()
HYPOTS = -2 * np.hypot(SQUARE, SQUARE.T)


@pytest.fixture
def calls_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"f.c": C_SOURCE, "p.py": C_PLUGIN, "m.mlir": C_MODEL}.items():
        Path(name).write_text(text)
    return lambda **options: af.compile("m.mlir", plugins=tmp_path / "p.py", **options)


@needs_cc
def test_a_c_function_is_cached_until_its_file_changes(calls_c, monkeypatch):
    for options in ({"engine": "reference"}, {}):
        np.testing.assert_allclose(calls_c(**options)(SQUARE)[0], HYPOTS, 1e-6)
    with monkeypatch.context() as patch:
        patch.delattr(Compiler, "image")
        np.testing.assert_allclose(calls_c()(SQUARE)[0], HYPOTS, 1e-6)
    Path("f.c").write_text(C_SOURCE.replace("* by", "* -by"))
    np.testing.assert_allclose(calls_c()(SQUARE)[0], -HYPOTS, 1e-6)


@needs_cc
@pytest.mark.slow
def test_a_c_function_is_that_beside_the_plugin_with_the_headers_of_today(calls_c, tmp_path):
    for name, factor in (("a b", 1), ("a b", 2), ("c", 3)):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        (folder / "p.py").write_text(C_PLUGIN)
        (folder / "f.c").write_text('#include "f.h"' + C_SOURCE.replace("* by", "* by * FACTOR"))
        (folder / "f.h").write_text(f"#define FACTOR {factor}\n")
        model = af.compile("m.mlir", plugins=folder / "p.py")
        np.testing.assert_allclose(model(SQUARE)[0], factor * HYPOTS, 1e-6)


@needs_cc
def test_a_pickle_and_a_library_carry_the_c_function(calls_c):
    pickled = pickle.dumps(calls_c())
    af.build("m.mlir", "m.so", plugins="p.py")
    Path("f.c").unlink()
    for model in (pickle.loads(pickled), af.load("m.so")):
        np.testing.assert_allclose(model(SQUARE)[0], HYPOTS, 1e-6)


@needs_cc
def test_an_object_file_links_with_the_c_function(calls_c):
    af.build("m.mlir", "model.o", plugins="p.py")
    assert "Link it with the C functions hypots." in Path("model.h").read_text()
    main = EXAMPLE.parent / "run_model.c"
    subprocess.run(["cc", "-I.", main, "model.o", "f.c", "-lm", "-pthread"], check=True)
    assert subprocess.check_output("./a.out", text=True).startswith("out0: -2.828427 ")


@needs_cc
@pytest.mark.parametrize(("name", "flag"), [("f.o", "-c"), ("libf.so", "-shared")])
def test_a_c_function_may_be_compiled_already(calls_c, name, flag):
    subprocess.run(["cc", "-fPIC", flag, "f.c", "-o", name, *["-lm"] * (flag != "-c")], check=True)
    Path("p.py").write_text(C_PLUGIN.replace("f.c", name))
    af.build("m.mlir", "m.so", plugins="p.py")
    for model in (calls_c(), af.load("m.so")):
        np.testing.assert_allclose(model(SQUARE)[0], HYPOTS, 1e-6)


@needs_cc
@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("f.c", "* by;", "* by", r"(?s)cannot compile.*f\.c:5:\d+: error"),
        ("f.c", "void hypots", "void other", r"(?s)hypots.*f\.c|f\.c.*hypots"),
        ("p.py", "f.c", "g.c", r"g\.c: error: the file that should hold the C function hypots"),
        ("p.py", "a.size", "a.sise", r"p\.py:10: error: the arguments of hypots: AttributeError"),
    ],
)
def test_a_bad_c_function_is_refused(calls_c, file, old, new, message):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    for attempt in (calls_c, lambda: af.build("m.mlir", "m.so", plugins="p.py")):
        with pytest.raises(af.Error, match=message):
            attempt()


def test_a_symbol_is_a_name_in_c():
    with pytest.raises(af.Error, match="is not a name in C"):
        CFunction("f,-o,x", "f.c")


def watcher(place, seen):
    @dataclass(frozen=True)
    class Watch(ModulePass):
        name = "watch"

        def apply(self, ctx, op):
            seen.append({inner.name for inner in op.walk()})

    return Plugin("watch", passes={"watch": lambda: Watch}, places={"watch": place})


@pytest.mark.parametrize(
    ("place", "there", "absent"),
    [
        ("before fuse", "core.exp", "kernel.fused"),
        ("after fuse", "kernel.fused", "buffer.launch"),
        ("before schedule", "buffer.launch", "scf.for"),
        ("after emit-loops", "vector.fma", "llvm.func"),
        ("after convert-to-llvm", "llvm.fmul", "vector.fma"),
    ],
)
def test_a_pass_runs_at_its_place(place, there, absent):
    seen = []
    kernels(core.exp, watcher(place, seen))
    [names] = seen
    assert there in names and absent not in names


def test_a_place_that_is_none_is_refused():
    assert "'behind fuse', which is no place" in refusal(core.exp, watcher("behind fuse", []))
    stray = Plugin("p", places={"watch": "after fuse"})
    assert "not among its passes" in refusal(core.exp, stray)
