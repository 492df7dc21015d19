"""Each test of `ort` runs on ONNX Runtime too, so what it expects is what that does."""

import queue
import subprocess
import sys
from importlib import import_module

import numpy as np
import onnx
import pytest

import anchorfuse as af
import anchorfuse.compat.onnxruntime as ours
from anchorfuse.driver import sources

HEAD = '<ir_version: 8, opset_import: ["" : 17]>'
AFFINE = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17], producer_name: "maker", model_version: 3,
     domain: "org.example", doc_string: "adds", metadata_props: ["labels": "a b"]>
    affine (float[N, ?] x, int64 count, float[2] bias) => (float[N, 2] y, int64[] more)
    <float[2] bias = {1, 2}, float[2] scale = {3, 3}> {
        scaled = Mul(x, scale)
        y = Add(scaled, bias)
        more = Add(count, count)
    }""").SerializeToString()
X = np.arange(6, dtype=np.float32).reshape(3, 2)
FEED, Y = {"x": X, "count": np.array(4)}, 3 * X + [1, 2]


def model(graph):
    return onnx.parser.parse_model(HEAD + graph).SerializeToString()


@pytest.fixture(scope="module", params=["anchorfuse.compat.onnxruntime", "onnxruntime"])
def ort(request):
    return import_module(request.param)


@pytest.fixture(scope="module")
def errors(ort):
    return import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state")


@pytest.fixture(scope="module")
def session(ort):
    return ort.InferenceSession(AFFINE, providers=[("CPUExecutionProvider", {})])


def described(arguments):
    return [(each.name, each.type, each.shape) for each in arguments]


def test_the_interface(session):
    inputs = [("x", "tensor(float)", ["N", None]), ("count", "tensor(int64)", [])]
    assert described(session.get_inputs()) == inputs
    outputs = [("y", "tensor(float)", ["N", 2]), ("more", "tensor(int64)", [])]
    assert described(session.get_outputs()) == outputs
    assert described(session.get_overridable_initializers()) == [("bias", "tensor(float)", [2])]
    about = session.get_modelmeta()
    assert (about.producer_name, about.graph_name, about.version) == ("maker", "affine", 3)
    assert (about.domain, about.description) == ("org.example", "adds")
    assert about.custom_metadata_map == {"labels": "a b"}
    assert (
        session.get_providers() == list(session.get_provider_options()) == ["CPUExecutionProvider"]
    )


def test_undeclared_shapes_of_outputs_are_inferred(ort):
    session = ort.InferenceSession(
        model("g (float[N, ?, 3] x) => (float[] y) { y = Transpose(x) }")
    )
    assert session.get_outputs()[0].shape == [3, None, "N"]


def test_all_or_some_outputs(session):
    for names in (None, [], ("y", "more")):
        y, more = outputs = session.run(names, FEED)
        assert type(outputs) is list and more == 8 and y.flags.writeable
        np.testing.assert_array_equal(y, Y)
    assert [each.ndim for each in session.run(["more", "y"], input_feed=FEED)] == [0, 2]


def test_what_a_feed_may_hold(ort, session):
    value = ort.OrtValue.ortvalue_from_numpy(X)
    for change in ({"x": X.tolist()}, {"x": value}, {"bias": None}, {"count": np.array([4])}):
        np.testing.assert_array_equal(session.run(["y"], FEED | change)[0], Y)
    np.testing.assert_array_equal(session.run(["y"], FEED | {"bias": X[0]})[0], 3 * X + X[0])


def test_errors_have_the_classes_that_applications_catch(ort, errors, session, tmp_path):
    for change in ({"z": X}, {"x": X[0]}, {"x": X.astype(float)}):
        with pytest.raises(errors.InvalidArgument):
            session.run(None, FEED | change)
    with pytest.raises(errors.InvalidArgument, match="absent"):
        session.run(["absent"], FEED)
    with pytest.raises(ValueError, match="count"):
        session.run(None, {"x": X})
    stop = ort.RunOptions()
    stop.terminate = True
    with pytest.raises(errors.Fail, match="terminate"):
        session.run(None, FEED, stop)
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(AFFINE[:50])
    with pytest.raises(TypeError):
        ort.InferenceSession(3)


def test_inputs_that_decide_shapes_may_change_after_the_file_has_gone(ort, tmp_path):
    path = tmp_path / "model.bin"
    path.write_bytes(
        model("g (float[3, 2] x, int64[2] to) => (float[?, ?] y) { y = Reshape(x, to) }")
    )
    session = ort.InferenceSession(path)
    path.unlink()
    for shape, x in [((2, 3), X), ((6, 1), X), ((2, 3), -X)]:
        (y,) = session.run(None, {"x": x, "to": np.array(shape)})
        np.testing.assert_array_equal(y, x.reshape(shape), strict=True)


def test_a_mapped_file_that_is_overwritten_gives_no_other_model(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_MOST_COPIED_BYTES", 0)
    graph = """g (float[3, 2] x, int64[1] to) => (float[?, ?, ?] y) {
        z = Abs(x)
        y = Unsqueeze(z, to)
    }"""
    (path := tmp_path / "model.onnx").write_bytes(model(graph))
    session = ours.InferenceSession(path)
    assert session.run(None, {"x": X, "to": np.array([0])})[0].sum() == X.sum()
    path.write_bytes(path.read_bytes().replace(b"Abs", b"Neg"))
    with pytest.raises(af.Error, match="overwritten since"):
        session.run(None, {"x": X, "to": np.array([1])})


def test_data_is_never_bound_to_get_a_rank():
    graph = """g (int64[N, 2] x) => (float[?, ?] y) {
        to = ReduceMax <axes = [0], keepdims = 0> (x)
        y = Unsqueeze(x, to)
    }"""
    with pytest.raises(af.Error, match="cannot depend on data"):
        ours.InferenceSession(model(graph)).run(None, {"x": np.ones((3, 2), np.int64)})


def test_binding_arrays_and_addresses(ort, session):
    x, y, binding = X.copy(), np.zeros_like(X), session.io_binding()
    binding.bind_input("x", "cpu", 0, onnx.TensorProto.FLOAT, x.shape, x.ctypes.data)
    binding.bind_cpu_input("count", np.array(4))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    binding.bind_output("more")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    for step in range(2):
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal(y, Y + 3 * step)
        x += 1
    more, copied = binding.copy_outputs_to_cpu()
    assert more == 8 and np.array_equal(copied, y) and not np.shares_memory(copied, y)
    assert binding.get_outputs()[1].data_ptr() == y.ctypes.data
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type([5, 2], np.float32))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)


def test_an_output_may_be_bound_to_its_own_input(ort, session):
    state, binding = ort.OrtValue.ortvalue_from_numpy(np.zeros_like(X)), ort.IOBinding(session)
    state.update_inplace(X)
    binding.bind_ortvalue_input("x", state)
    binding.bind_cpu_input("count", np.array(4))
    binding.bind_ortvalue_output("y", state)
    session.run_with_iobinding(binding), session.run_with_iobinding(binding)
    np.testing.assert_array_equal(state.numpy(), 3 * Y + [1, 2])
    assert (state.shape(), state.data_type(), state.element_type()) == ([3, 2], "tensor(float)", 1)


def test_the_options_that_have_an_effect(ort, tmp_path):
    options, scale = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.float32([5, 7]))
    options.intra_op_num_threads = 2
    options.add_initializer("scale", scale)
    options.add_free_dimension_override_by_name("N", 3)
    session, arrived = ort.InferenceSession(AFFINE, sess_options=options), queue.Queue()
    assert session.get_inputs()[0].shape == [3, None]
    session.run_async(["y"], FEED, lambda y, tag, error: arrived.put((y[0].copy(), tag, error)), 9)
    y, *rest = arrived.get(timeout=60)
    assert rest == [9, ""] and np.array_equal(y, X * [5, 7] + [1, 2])

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = saved = str(tmp_path / "saved.onnx")
    ort.InferenceSession(AFFINE, options)
    np.testing.assert_array_equal(ort.InferenceSession(saved).run(["y"], FEED)[0], Y)


def test_external_data_of_a_model_given_as_bytes(ort, tmp_path):
    proto = onnx.load_from_string(AFFINE)
    proto.graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(np.float32([3, 3]), "scale"))
    onnx.save(proto, path := tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    options, key = ort.SessionOptions(), "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(tmp_path))
    for each in (ort.InferenceSession(path.read_bytes(), options), ort.InferenceSession(path)):
        np.testing.assert_array_equal(each.run(["y"], FEED)[0], Y)


def test_another_provider_is_only_a_warning(ort):
    ort.set_default_logger_severity(3), ort.disable_telemetry_events()
    assert ort.get_device() == "CPU" and "CPUExecutionProvider" in ort.get_available_providers()
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(
            AFFINE, None, ["CUDAExecutionProvider", "CPUExecutionProvider"]
        )
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_names_and_defaults_are_those_of_onnx_runtime():
    theirs = import_module("onnxruntime")
    assert set(ours.__all__) <= set(dir(theirs))
    for name in ("SessionOptions", "RunOptions"):
        mine, original = (getattr(module, name)() for module in (ours, theirs))
        for option in dir(original):
            if option[0] != "_" and not callable(default := getattr(original, option)):
                assert getattr(mine, option) == getattr(default, "value", default), option


def test_it_can_stand_in_for_the_package_and_imports_little():
    script = """
import sys, anchorfuse.compat.onnxruntime as ort
assert not {"onnx", "onnxruntime", "xdsl"} & sys.modules.keys()
sys.modules["onnxruntime"] = ort
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
assert InvalidArgument is ort.capi.onnxruntime_pybind11_state.InvalidArgument
from onnxruntime.capi._pybind_state import Fail, RunOptions
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
assert (InferenceSession, RunOptions) == (ort.InferenceSession, ort.RunOptions)
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
