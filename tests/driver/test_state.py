"""Tensors that a model keeps between calls."""

import copy
import pickle
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper, parser

import anchorfuse as af
from anchorfuse.driver.model import engine_of
from anchorfuse.tools import cli

F32 = np.float32
KEPT = {"past": "present"}


def onnx(graph, **weights):
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> g {graph}')
    arrays = (numpy_helper.from_array(np.array(x), name) for name, x in weights.items())
    model.graph.initializer.extend(arrays)
    return model


TABLE = np.arange(30, dtype=F32).reshape(10, 3)
HISTORY = """(int64[{b}, {new}] ids, float[{b}, {past}, 3] past)
    => (float[{b}, 3] total, float[{b}, {total}, 3] present) {{
    rows = Gather(table, ids) present = Concat<axis = 1>(past, rows)
    total = ReduceSum<keepdims = 0>(present, one) }}"""
GROWING = onnx(HISTORY.format(b="b", new="new", past="old", total="all"), table=TABLE, one=[1])
UNNAMED = onnx(HISTORY.format(b="?", new="?", past="?", total="?"), table=TABLE, one=[1])
ROWS = onnx(
    """(int64[1, 1] at, float[1, 3] row, int64[1] look, float[4, 3] past)
    => (float[1, 3] seen, float[4, 3] present) {
    present = ScatterND(past, at, row) sums = ReduceSum(present, zero) first = Cast<to = 7>(sums)
    places = Mul(first, look) seen = GatherElements(present, places) }""",
    zero=[0],
)
FILTER = onnx(
    "(float[n] x, float[n] past) => (y, present) { present = Add(past, x) y = Neg(past) }"
)


@pytest.fixture(scope="module")
def growing():
    return af.compile(GROWING, threads=2, cache=False, state=KEPT, disable="tight-arena")


def feed(state, ids):
    ids = np.array(ids)
    return state(ids=ids)[0].tolist()


def pairing(model):
    return engine_of(model).run.description.pairings[0]


def follows_its_history(model):
    state, seen = model.start(), np.zeros((2, 0), int)
    for ids in ([[1, 2, 3], [4, 5, 6]], [[7], [8]], [[0] * 900, [9] * 900], [[1], [1]]):
        seen = np.concatenate([seen, ids], 1)
        assert feed(state, ids) == TABLE[seen].sum(1).tolist()
        np.testing.assert_array_equal(state["past"], TABLE[seen])


def test_an_axis_that_grows_starts_empty_and_is_appended_to_in_place(growing):
    follows_its_history(growing)
    assert (growing.variants, pairing(growing).major, pairing(growing).in_place) == (1, 1, True)


@pytest.mark.parametrize(
    ("source", "options"),
    [(UNNAMED, {}), (GROWING, {"engine": "reference"}), (GROWING, {"disable": "in-place"})],
)
def test_neither_names_nor_the_engine_nor_the_memory_matter(source, options):
    follows_its_history(model := af.compile(source, cache=False, state=KEPT, **options))
    if "engine" not in options:
        assert (model.variants, pairing(model).in_place) == (1, not options)


def test_it_is_copied_pickled_reset_and_given(growing):
    state = growing.start()
    feed(state, [[1, 2]])
    twins = [state.copy(), copy.deepcopy(state), pickle.loads(pickle.dumps(state))]
    for each in (state, *twins, growing.start(**dict(state))):
        assert feed(each, [[3]]) == [TABLE[1:4].sum(0).tolist()]
    state.reset()
    assert feed(state, [[3], [4]]) == TABLE[3:5].tolist()
    assert [port.name for port in (*state.inputs, *state.outputs)] == ["ids", "total"]


def test_the_model_can_still_be_called_whole(growing):
    past = TABLE[np.arange(6).reshape(2, 3)]
    total, present = growing(np.array([[9], [8]]), past)
    np.testing.assert_array_equal(present, TABLE[[[0, 1, 2, 9], [3, 4, 5, 8]]])
    np.testing.assert_array_equal(total, present.sum(1))


def test_a_refusal_or_a_failure_leaves_what_is_only_appended_to(growing):
    state = growing.start()
    feed(state, [[1, 2]])
    for ids, message in (([[1], [2]], "cannot"), ([[10]], "out of range"), ([[1.5]], "int64")):
        with pytest.raises(af.Error, match=message):
            feed(state, ids)
    assert feed(state, [[3]]) == [TABLE[1:4].sum(0).tolist()]


@pytest.mark.slow
@pytest.mark.parametrize("given", [{}, {"past": TABLE[None, :0]}, {"past": TABLE[None, :2]}])
def test_code_for_one_size_of_the_state_does_not_run_on_the_next(given):
    state = af.compile(GROWING, cache=False, state=KEPT, disable="open-shapes").start(**given)
    first = given["past"].shape[1] if given else 0
    for at in range(first, first + 3):
        assert feed(state, [[at]]) == [TABLE[: at + 1].sum(0).tolist()]


SPECTRUM = """(float[1, 1, 1] x, float[1, ?, 1] past) => (y, present) {
    both = Concat<axis = 1>(past, x) y = DFT<axis = 1>(both)
    present = Slice(both, first, end, one) }"""


def spectrum(window):
    """Of the last samples. It needs code for each size of the state."""
    return onnx(SPECTRUM, first=[-window], end=[1 << 40], one=[1])


@pytest.mark.slow
@pytest.mark.parametrize(("window", "earlier"), [(999, None), (999, 2), (2, 2), (1, 1)])
def test_it_starts_empty_whatever_size_its_code_is_for(window, earlier, compiles):
    x = np.ones((1, 1, 1), F32)
    if earlier:
        af.compile(spectrum(window), state=KEPT)(x, np.ones((1, earlier, 1), F32))
    state = af.compile(spectrum(window), state=KEPT).start()
    assert state(x)[0].tolist() == [[[1, 0]]] and state["past"].tolist() == [[[1]]]


@pytest.mark.slow
def test_a_size_that_only_a_guess_would_give_is_asked_for():
    text = "(float[1, 1, 1] x, float[1, ?, 1] past) => (y, present) {"
    text += " present = Add(past, x) y = DFT<axis = 1>(present) }"
    with pytest.raises(af.Error, match="nothing gives axis 1 of the state past a size"):
        af.compile(onnx(text), cache=False, state=KEPT).start()(np.ones((1, 1, 1), F32))


@pytest.mark.slow
def test_no_library_is_built_for_one_size_of_a_state_that_grows(tmp_path):
    with pytest.raises(af.Error, match="the state past grows, but"):
        af.build(spectrum(999), tmp_path / "m.o", state=KEPT)


@pytest.mark.slow
def test_a_ctrl_c_in_a_short_call_leaves_it_as_it_was():
    text = """(float[n, 512] x, float[t, 512] past) => (y, present) {
        y = MatMul(x, w) present = Concat<axis = 0>(past, y) }"""
    source = onnx(text, w=np.eye(512, dtype=F32))
    state, x = af.compile(source, threads=1, cache=False, state=KEPT).start(), np.ones((4000, 512))
    state((x := x.astype(F32))[:1])
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
            for done in range(100):  # noqa: B007
                state(x)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
    assert len(state["past"]) == 1 + done * len(x)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    ["run", "explain", "profile --runs 1", "view -o m.html", "tune --seconds 1 -o m.json"],
)
def test_the_commands_take_state(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.onnx").write_bytes(GROWING.SerializeToString())
    assert not cli.main([*command.split(), "m.onnx", "--state", "past=present"])
    assert "does not run" not in capsys.readouterr().err


@pytest.mark.slow
def test_a_command_starts_what_its_input_lacks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.onnx").write_bytes(GROWING.SerializeToString())
    np.savez("in.npz", ids=[[1, 2], [3, 4]])
    assert not cli.main("build m.onnx -o m.so --state past=present".split())
    for model in ("m.onnx --state past=present", "m.so"):
        assert not cli.main(f"run {model} --input in.npz --output out.npz".split())
        np.testing.assert_array_equal(np.load("out.npz")["out1"], TABLE[[[1, 2], [3, 4]]])


@pytest.mark.parametrize("engine", ["reference", pytest.param("compiled", marks=pytest.mark.slow)])
def test_an_output_that_outgrows_its_input_is_refused_at_the_first_call(engine):
    text = "(float[n] x, float[4] past) => (present) { present = Concat<axis = 0>(past, x) }"
    state = af.compile(onnx(text), engine=engine, cache=False, state=KEPT).start()
    with pytest.raises(af.Error, match=r"present: float32\[6\] cannot feed input past: float32\[4"):
        state(np.ones(2, F32))
    assert state["past"].tolist() == [0] * 4


@pytest.mark.parametrize("operands", ["x, past", "past, x"])
def test_an_open_axis_that_meets_a_fixed_size_starts_with_that_size(operands):
    text = f"(float[2] x, float[?] past) => (present) {{ present = Add({operands}) }}"
    state = af.compile(onnx(text), engine="reference", state=KEPT).start()
    for _ in range(2):
        state(F32([1, 2]))
    assert state["past"].tolist() == [2, 4]


STACKED = """(float[b, 3, new] k, float[b, new, 3] v, float[2, b, old, 3] past) => (y, present) {{
    first = Gather(past, {first}) second = Gather(past, {second})
    turned = Transpose<perm = [0, 2, 1]>(first) keys = Concat<axis = 2>(turned, k)
    squares = Mul(keys, keys) {more} values = Concat<axis = 1>(second, added)
    y = MatMul(squares, values) back = Transpose<perm = [0, 2, 1]>(keys)
    low = Unsqueeze(back, front) high = Unsqueeze(values, front)
    present = Concat<axis = 0>(low, high) }}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "more", "in_place"),
    [
        ("zero", "one", "added = Neg(v)", True),
        ("one", "zero", "added = Neg(v)", False),
        ("zero", "one", "peak = ReduceMax(squares) added = Add(v, peak)", False),
    ],
)
def test_layers_that_grow_and_are_stacked_again_are_one_append(first, second, more, in_place):
    source = onnx(STACKED.format(first=first, second=second, more=more), zero=0, one=1, front=[0])
    model, plain = (
        af.compile(source, cache=False, state=KEPT),
        af.compile(source, engine="reference"),
    )
    state, past, random = model.start(), np.zeros((2, 2, 0, 3), F32), np.random.default_rng(0)
    for count in (4, 1, 2):
        k, v = (random.integers(0, 5, n).astype(F32) for n in ((2, 3, count), (2, count, 3)))
        y, past = plain(k, v, past)
        np.testing.assert_array_equal(state(k, v)[0], y)
        np.testing.assert_array_equal(state["past"], past)
    assert (model.variants, pairing(model).in_place) == (1, in_place)


def test_a_failure_in_mid_overwrite_spoils_it_until_it_is_reset():
    model = af.compile(ROWS, cache=False, state=KEPT)
    state, ones = model.start(), np.ones((1, 3), F32)
    assert pairing(model).in_place
    assert state([[2]], ones, [2])[0].tolist() == [[1, 1, 1]]
    with pytest.raises(af.Error, match="out of range"):
        state([[1]], ones, [9])
    for use in (lambda: state([[1]], ones, [0]), state.copy, lambda: state["past"]):
        with pytest.raises(af.Error, match="overwriting"):
            use()
    state.reset()
    with pytest.raises(af.Error, match="out of range"):
        state([[1]], ones, [9])
    with pytest.raises(af.Error, match="overwriting"):
        state.copy()
    state.reset()
    state([[1]], ones, [0])
    assert state["past"].sum(1).tolist() == [0, 3, 0, 0]


def test_an_old_value_that_is_read_later_is_not_overwritten():
    text = """(int64[1, 1] at, float[1, 3] row, float[4, 3] past) => (change, present) {
        present = ScatterND(past, at, row) change = Sub(present, past) }"""
    state = af.compile(onnx(text), cache=False, state=KEPT).start()
    for step in (1, 2):
        assert state([[2]], np.full((1, 3), step, F32))[0].sum() == 3


def test_a_first_size_of_1_is_not_taken_to_broadcast_over_the_state():
    text = "(float[?] x, float[?] past) => (y, present) { present = Add(past, x) y = Neg(past) }"
    state = af.compile(onnx(text), cache=False, state=KEPT).start()
    assert [state([2.0])[0].tolist() for _ in range(2)] == [[0], [-2]]


def test_many_share_one_model_across_threads():
    model = af.compile(FILTER, threads=2, cache=False, state=KEPT)

    def run(size):
        state = model.start()
        return [state(np.ones(size, F32))[0].sum() for _ in range(200)]

    for size, sums in enumerate(ThreadPoolExecutor(4).map(run, range(1, 9)), 1):
        assert sums == [-size * step for step in range(200)]
    assert model.variants == 1


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"past": "seen"}, r"output seen: float32\[1, 3\] cannot feed input past: float32\[4, 3\]"),
        ({"at": "seen"}, r"output seen: float32\[1, 3\] cannot feed input at: int64\[1, 1\]"),
        ({"pas": "present"}, "no input pas"),
        ({"past": "presen"}, "no output presen"),
        ({"past": "present", "row": "present"}, "cannot feed both past and row"),
    ],
)
def test_a_pairing_that_does_not_fit_is_refused(state, message):
    with pytest.raises(af.Error, match=message):
        af.compile(ROWS, cache=False, state=state)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_a_library_keeps_state_for_python_and_for_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.onnx").write_bytes(GROWING.SerializeToString())
    assert not cli.main(["build", "m.onnx", "-o", "history.so", "--state", "past=present"])
    follows_its_history(af.load("history.so"))
    source = Path(__file__).with_name("state.c")
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-I."]
    subprocess.run(["cc", *flags, source, "./history.so", "-o", "program"], check=True)
    subprocess.run(["./program"], check=True)
