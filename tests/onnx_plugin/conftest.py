"""Models are written in ONNX's text syntax, and ONNX Runtime says what they should give."""

import numpy as np
import onnx
import onnxruntime
import pytest

import anchorfuse as af


class Models:
    def __init__(self, folder):
        self.folder = folder

    def parse(self, text, opset=18, **weights):
        imports = f'"" : {opset}, "com.microsoft" : 1, "local" : 1'
        model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()
        )
        return model

    def save(self, model, name="model.onnx"):
        (self.folder / name).write_bytes(model.SerializeToString())
        return self.folder / name

    def write(self, text, opset=18, **weights):
        return self.save(self.parse(text, opset, **weights))

    def node(self, op_type, inputs, constants=(), outputs=1, opset=18, **attributes):
        """One node, whose inputs are `i0`, `i1`, ...; returns its file and what to feed it."""
        names = ["" if x is None else f"i{i}" for i, x in enumerate(inputs)]
        arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
        fed = {name: x for name, x in arrays.items() if int(name[1:]) not in constants}
        model = self.parse("g () => () {}", opset, **{k: arrays[k] for k in arrays.keys() - fed})
        domain, _, op_type = op_type.rpartition(".")
        results = [f"o{i}" for i in range(outputs)]
        graph = model.graph
        graph.node.append(
            onnx.helper.make_node(op_type, names, results, None, None, domain, **attributes)
        )
        for name, x in fed.items():
            code = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
            graph.input.append(onnx.helper.make_tensor_value_info(name, code, x.shape))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in results)
        return self.save(model), fed

    def expected(self, path, inputs):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        return onnxruntime.InferenceSession(path, options).run(None, inputs)

    def agrees(self, path, inputs, engine="reference", atol=1e-5, expected=None):
        actual = af.compile(path, engine=engine, cache=False)(**inputs)
        for got, wanted in zip(actual, expected or self.expected(path, inputs), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=atol, strict=True)


@pytest.fixture
def models(tmp_path):
    return Models(tmp_path)
