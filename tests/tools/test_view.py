"""The viewer, from a `file://` address in Chromium and in Firefox, at 1280 by 720."""

import importlib.util
import os
import re
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.extend import Span, Spec, build_program, core, location_of
from anchorfuse.tools import cli

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
_spec = importlib.util.spec_from_file_location("browsers", Path(__file__).with_name("browsers.py"))
browsers = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(browsers)

SCOPE = "/encoder/a_rather_long_name_for_a_block/layer.{}/attention/output/dense/projection/MatMul"
BRANCHES = 7


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def running(request):
    if not browsers.is_installed(request.param):
        assert not os.environ.get("CI"), "CI installs both browsers"
        pytest.skip(f"needs {' and '.join(browsers.PROGRAMS[request.param])}")
    with browsers.opened(request.param, dark=request.param == "firefox") as opened:
        opened.is_dark = request.param == "firefox"
        yield opened


@pytest.fixture
def browser(running):
    running.errors.clear()
    yield running
    assert running.errors == []


def viewed(model, folder, *flags):
    page = folder / "page.html"
    assert not cli.main(["view", str(model), *map(str, flags), "--threads", "1", "-o", str(page)])
    return page


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    return viewed(EXAMPLES / "resnet8.relay", folder, "--params", EXAMPLES / "resnet8.npz")


@pytest.fixture(scope="module")
def attention(tmp_path_factory):
    """Attention over an open length, then products side by side. Two nodes have no name."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    random, nodes, weights = np.random.default_rng(0), [], []

    def node(kind, name, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"v{len(nodes)}"], name, **attributes))
        return nodes[-1].output[0]

    def weight(array):
        weights.append(numpy_helper.from_array(array, f"w{len(weights)}"))
        return weights[-1].name

    def dense(name, x):
        return node("MatMul", name, x, weight(random.standard_normal((64, 64), np.float32) / 8))

    def heads(name, perm):
        split = node("Reshape", f"{name}/split", dense(name, "x"), weight(np.int64([1, -1, 2, 32])))
        return node("Transpose", f"{name}/heads", split, perm=perm)

    q, k, v = heads("query", [0, 2, 1, 3]), heads("key", [0, 2, 3, 1]), heads("value", [0, 2, 1, 3])
    odds = node("Softmax", "odds", node("MatMul", "scores", q, k), axis=-1)
    mixed = node("Transpose", "join", node("MatMul", "mix", odds, v), perm=[0, 2, 1, 3])
    flat = node("Reshape", "flat", mixed, weight(np.int64([1, -1, 64])))
    y = node("Tanh", "", node("Gelu", "", flat, domain="com.microsoft"))
    floored = [node("Max", f"floor{n}", y, weight(np.float32(n / 9))) for n in range(BRANCHES)]
    ends = [dense(SCOPE.format(n), x) for n, x in enumerate(floored)]
    x, *results = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "length", 64])
        for name in ("x", *ends)
    )
    graph = helper.make_graph(nodes, "attention", [x], results, weights)
    folder = tmp_path_factory.mktemp("attention")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets)
    onnx.save(model, folder / "attention.onnx")
    return viewed(folder / "attention.onnx", folder)


def address(browser):
    fragment = browser.run("return location.hash.slice(1)")
    return {key: value for key, (value,) in parse_qs(fragment).items()}


def seconds(text):
    number, unit = text.split()
    return float(number) * {"s": 1, "ms": 1e-3, "µs": 1e-6}[unit]


def is_inside(box, outer):
    return all(box[side] >= outer[side] - 1 for side in ("left", "top")) and all(
        box[side] <= outer[side] + 1 for side in ("right", "bottom")
    )


def clipped(browser, selector):
    script = """return [...document.querySelectorAll(args[0])]
        .filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.textContent)"""
    return browser.run(script, selector)


def test_it_opens_on_the_kernels_ranked_by_time(browser, attention):
    browser.visit(attention)
    assert re.fullmatch(r"Timed at x: float32\[1, \d+, 64\]", browser.text("#timed .shapes"))
    assert "length from 1" in browser.text("#timed")
    times = list(map(seconds, browser.texts("#summary .list .time")))
    assert len(times) > BRANCHES and times == sorted(times, reverse=True) and times[0] > 0
    assert all(re.fullmatch(r"\d+% (flops|bytes)", each) for each in browser.texts(".peak"))
    assert any(re.match(r"matmul.*rows=\d", each) for each in browser.texts(".schedule"))
    assert {"MatMul query", SCOPE.format(3)} <= set(browser.texts("#summary .name"))
    assert is_inside(browser.box("#summary .list .kernel"), browser.box("body"))


def test_a_chain_is_one_launch(browser, attention):
    browser.visit(attention)
    (row,) = [row for row in browser.texts("#summary .list .kernel") if "Softmax" in row]
    assert "chain of 3" in row
    shares = [float(each.rstrip("%")) for each in browser.texts("#summary .share")]
    assert sum(shares) == pytest.approx(100, abs=1)
    browser.press("4")
    assert len(browser.texts(".node:not(.port)")) == len(shares)
    assert sum("chain of 3" in node for node in browser.texts(".node")) == 1


def test_a_kernel_lights_only_its_own_work(browser, attention):
    browser.visit(attention)
    browser.click("#summary .list .kernel", "Softmax")
    assert "chain: attention" in browser.texts("#details .rules p")
    browser.press("2")
    lit = set(browser.texts("#source .lit .text"))
    assert {"scores", "odds", "mix"} <= lit and not {"query", "key", "value"} & lit
    browser.press("3")
    browser.click("#pass-list button", "chain")
    lines = browser.texts("#diff .lit .right")
    assert sum("core.matmul" in line for line in lines) == 2
    assert sum("kernel.chain" in line for line in lines) == 1
    browser.visit(attention, "view=passes&pass=0&kernel=0")
    assert not any("func.func" in line for line in browser.texts("#diff .lit .right"))


def test_it_says_why_kernels_were_not_fused(browser, resnet):
    browser.visit(resnet, "kernel=1")
    reasons = browser.texts("#details .reasons p")
    assert [each.split()[:2] for each in reasons] == [["producer", "#0"], ["consumer", "#2"]]
    assert "each need loops of their own" in reasons[0]
    browser.click("#details .reasons a")
    assert browser.text("#details .title").startswith("#0 nn.conv2d resnet8.relay:52")


def test_search_finds_what_is_not_on_the_screen(browser, resnet):
    browser.visit(resnet)
    browser.press("/")
    browser.type("llvm.return")
    assert browser.texts("#search h2")[0].startswith("IR after convert-to-llvm")
    browser.press("Enter")
    assert "llvm.return" in browser.text("#diff .current .right")
    assert is_inside(browser.box("#diff .current"), browser.box("#diff .list"))
    for query, group in [("DENSE", "Kernels"), ("own+loops", "Reasons"), ("fold_scale", "Rules")]:
        browser.visit(resnet, f"view=search&query={query}")
        assert browser.texts("#search h2")[0].startswith(group)
    browser.visit(resnet, "view=search&query=(.*")
    assert browser.texts("#search h2") == ["Nothing has “(.*”."]


def test_legalise_is_marked_and_aligned(browser, resnet):
    browser.visit(resnet, "view=passes&pass=0")
    for _ in range(2):
        browser.click("#pass-list button", "legalise")
    assert browser.text("#right-name") == "After legalise"
    assert not any("relay." in line for line in browser.texts("#diff .same .left"))
    sides = (browser.texts(f"#diff .replaced .{side}") for side in ("left", "right", "credit"))
    relus = [row for row in zip(*sides, strict=True) if "relay.nn.relu" in row[0]]
    assert len(relus) == 7
    assert all("core.max" in new and rule == "legalise nn.relu" for _, new, rule in relus)
    left, right, rule = (browser.box(f"#diff .replaced .{x}") for x in ("left", "right", "credit"))
    assert left["top"] == right["top"] == rule["top"]
    assert left["right"] <= right["left"] + 1 and rule["right"] <= 1280
    assert clipped(browser, "#diff .list, #diff .text") == []


def test_changes_in_place_are_marked(browser, resnet):
    browser.visit(resnet, "view=passes")
    browser.click("#pass-list button", "channels-last")
    assert "core.transpose" in browser.text("#diff .removed .left")
    assert "core.reduce" in browser.text("#diff .changed .right")
    assert is_inside(browser.box("#diff .removed"), browser.box("#diff .list"))
    browser.click("#pass-list button", "schedule")
    changed = browser.texts("#diff .changed .right")
    assert changed and all("kernel.fused" in line for line in changed)
    assert "#kernel.schedule<" in "".join(browser.texts("#diff .changed .right mark"))
    assert browser.texts("#diff .added, #diff .removed") == []


def test_a_long_constant_shows_its_first_numbers(browser, resnet):
    browser.visit(resnet, "view=passes&pass=4")
    listed = re.findall(r"core\.constant \[(.*?)\]", " ".join(browser.texts("#diff .right")))
    assert any(each.endswith(", …") for each in listed)
    assert all(each.count(",") < 8 for each in listed)


def test_next_and_previous_change_show_the_rule(browser, resnet):
    browser.visit(resnet, "view=passes&pass=4")
    assert all(browser.texts("#diff .list .row:not(.same) .credit"))
    browser.click("#next-change")
    assert browser.text("#change-count").startswith("1 of ")
    assert browser.text("#diff .current .credit") == "fold_scale_after_conv"
    browser.press("n", "n", "p")
    assert browser.text("#change-count").startswith("2 of ")
    browser.press("p")
    browser.click("#previous-change")
    assert re.fullmatch(r"(\d+) of \1", browser.text("#change-count"))
    assert is_inside(browser.box("#diff .current .credit"), browser.box("#diff .list"))
    browser.click("#pass-note a", "cancel_transposes")
    assert browser.text("#diff .current .credit") == "cancel_transposes"
    assert "core.transpose" in browser.text("#diff .current.removed .left")


def test_rules_are_credited_to_the_ops_that_they_rewrote(browser, resnet):
    browser.visit(resnet, "view=source")
    browser.click("#source .linked", "batch_norm(%0")
    rules = " ".join(browser.texts("#details .rules p"))
    assert "fold_scale_after_conv" in rules and "below_max" not in rules
    browser.click("#source .linked", "nn.relu(")
    rules = browser.texts("#details .rules p")
    assert rules == ["simplify: sink_transpose_below_max", "fuse: epilogue"]
    assert len(browser.texts("#details .kernels a")) == 1, "later ReLUs only share its zeros"
    browser.click("#details .rules a", "fuse")
    assert any("core.max" in row and row.endswith("epilogue") for row in browser.texts(".row.lit"))
    assert sum("core.conv" in line for line in browser.texts("#diff .changed .left")) == 9
    browser.click("#pass-list button", "convert-to-llvm")
    assert any("llvm.func" in line for line in browser.texts("#diff .lit .right"))


def test_the_graph_zooms_pans_and_has_an_overview(browser, attention):
    browser.visit(attention, "view=graph")
    pane, first = browser.box("#pane"), browser.box(".node")
    assert pane["width"] > 1000
    corner = pane["left"] + 4, pane["top"] + 4
    browser.drag(corner, (corner[0] + 60, corner[1] + 40))
    moved = browser.box(".node")
    assert (moved["x"] - first["x"], moved["y"] - first["y"]) == pytest.approx((60, 40), abs=1)
    browser.act("wheel", {"type": "scroll", "x": 300, "y": 300, "deltaX": 0, "deltaY": 100})
    assert browser.box(".node")["y"] < moved["y"]
    window = browser.box("#window")
    browser.click("#zoom-in")
    browser.press("+", "+")
    assert browser.box(".node")["width"] > 2 * first["width"]
    assert browser.box("#window")["width"] < window["width"]
    target = browser.run("return $('#overview rect:last-child').getBoundingClientRect()")
    assert not is_inside(browser.box(".node:last-child"), pane)
    browser.drag((target["x"] + target["width"] / 2, target["y"] + target["height"] / 2))
    assert is_inside(browser.box(".node:last-child"), pane)
    browser.click("#zoom-fit")
    script = "return [...document.querySelectorAll('.node')].map((e) => e.getBoundingClientRect())"
    assert all(is_inside(box, pane) for box in browser.run(script))
    browser.click(".node", "Softmax")
    assert "one launch" in browser.text("#details .title")
    browser.click("#slowest")
    assert is_inside(browser.box(".node.lit"), browser.box("#pane"))
    browser.press("1")
    assert browser.texts("#summary .kernel.lit") == browser.texts("#summary .list .kernel")[:1]


def test_the_selection_is_in_the_url(browser, resnet):
    browser.visit(resnet)
    browser.click("#summary .list .kernel", "nn.dense")
    browser.click("#tabs button", "Source")
    title, lit = browser.text("#details .title"), browser.texts("#source .lit")
    assert any("nn.dense" in line for line in lit)
    assert title.startswith(f"#{address(browser)['kernel']} ")
    browser.reload()
    assert (browser.text("#details .title"), browser.texts("#source .lit")) == (title, lit)
    assert is_inside(browser.box("#source .lit"), browser.box("#source .list"))
    browser.tell("browsingContext.traverseHistory", delta=-1)
    browser.run(browsers.SETTLED)
    assert browser.texts("#tabs [aria-current=true]") == ["Summary 1"]
    browser.visit(resnet, "view=constructor&kernel=999&ops=x.-1&pass=99&row=1e9")
    assert browser.texts("#summary .list .kernel") and not browser.texts("#details *")


def test_the_keyboard_selects(browser, resnet):
    browser.visit(resnet)
    ranked = browser.texts("#summary .list .kernel > :first-child")
    browser.press("Down", "j", "Down", "Up")
    assert address(browser)["kernel"] == ranked[1]
    browser.press("Escape", "4", "Down", "Down")
    assert "#1 " in browser.text(".node.lit")
    browser.press("Escape", "2", "Down", "Down")
    assert "%conv1.weight:" in browser.text("#source .lit")
    browser.press("3", "Down")
    assert "constant" in browser.text("#diff .current.lit")
    browser.press("]")
    assert browser.text("#right-name") == "After simplify"


def test_text_can_be_copied(browser, resnet):
    def pasted():
        browser.run("""
            const area = document.body.appendChild(document.createElement("textarea"));
            area.focus();
        """)
        browser.press(("Control", "v"))
        return browser.run("const area = $('textarea'); area.remove(); return area.value")

    browser.visit(resnet, "view=passes&pass=4")
    first, last = browser.box("#diff .list .right"), browser.box("#diff .replaced .right")
    browser.drag((first["x"] + 2, first["y"] + 8), (last["right"] - 4, last["bottom"] - 6))
    browser.press(("Control", "c"))
    text = pasted()
    assert text.count("func.func @main") == text.count("core.conv") == 1, "one column alone"
    assert "fold_scale" not in text
    assert "row" not in address(browser)
    browser.click("#copy-ir")
    assert re.fullmatch(r"builtin\.module.*core\.matmul.*\}\s*", pasted(), re.DOTALL)
    browser.press("1")
    browser.click("#copy-summary")
    assert pasted().count("\n") == len(browser.texts("#summary .list .kernel"))


def test_long_names_are_whole(browser, attention):
    names = {SCOPE.format(n) for n in range(BRANCHES)}
    browser.visit(attention)
    assert names <= set(browser.texts("#summary .name"))
    assert clipped(browser, ".kernel, .kernel > div") == []
    browser.press("4")
    assert all(any(node.startswith(name) for node in browser.texts(".node")) for name in names)
    assert clipped(browser, ".node") == []


def test_an_unnamed_onnx_node_shows_its_type(browser, attention):
    browser.visit(attention, "view=source")
    browser.click("#source .linked", "Tanh")
    assert re.fullmatch(r"Tanh v\d+", browser.text("#details .title"))
    browser.click("#source .linked", "Gelu")
    assert re.fullmatch(r"com\.microsoft\.Gelu v\d+", browser.text("#details .title"))


@pytest.fixture(scope="module")
def paddle(tmp_path_factory):
    saved, stored = EXAMPLES / "paddle/block.json", tmp_path_factory.mktemp("ir") / "block.mlir"
    af.write(af.read(saved), stored)
    return {model.suffix: viewed(model, tmp_path_factory.mktemp("pd")) for model in (saved, stored)}


@pytest.mark.parametrize("suffix", [".json", ".mlir"])
def test_paddle_and_its_stored_ir_are_lists_of_ops(browser, paddle, suffix):
    browser.visit(paddle[suffix])
    assert any(re.fullmatch(r"conv2d %\w+", name) for name in browser.texts("#summary .name"))
    browser.press("Down", "2")
    assert any("pd_op.conv2d" in line for line in browser.texts("#source .text"))
    assert browser.texts("#source .lit")
    assert not re.search(r":1:\d", "".join(browser.texts("main, footer")))


def test_names_stay_text(browser, tmp_path):
    name = "</script><b id=marked>&amp;/* script */<!-- data -->"
    module = build_program({name: Spec((4,), np.dtype("float32"))}, core.exp)
    for op in module.walk():
        op.location = location_of(Span(name))
    af.write(module, tmp_path / "<i>.mlir")
    browser.visit(viewed(tmp_path / "<i>.mlir", tmp_path), "kernel=0&query=<b+id=marked>")
    browser.press("2", "3", "4", "/", "Enter")
    assert browser.texts("#marked, i") == []
    assert browser.texts("#title") == ["<i>.mlir"]
    assert browser.texts("#source .text") == [name]
    assert any(name in hit for hit in browser.texts(".hit"))
    assert browser.run("return performance.getEntriesByType('resource')") == []


def test_it_follows_the_colour_scheme(browser, resnet):
    browser.visit(resnet)
    style = "const s = getComputedStyle(document.body); return [s.backgroundColor, s.color]"
    page, text = (int(re.findall(r"\d+", colour)[1]) for colour in browser.run(style))
    assert text - page > 150 if browser.is_dark else page - text > 150
