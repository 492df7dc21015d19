"""Operators against TVM.

Beside each program in `recorded/` are its inputs and what TVM 0.19.0 computed from them, one output
at a time, for the `llvm` target or else `c`.
"""

import random
import re
from pathlib import Path

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.compat import tvm
from anchorfuse.compat.tvm import relay
from anchorfuse.dialects.relay.ops import OPS
from anchorfuse.rewrites.legalise.relay import LEGALISATIONS

PROGRAMS = sorted((Path(__file__).parent / "recorded").glob("*.relay"))
COMPILED = [path for path in PROGRAMS if path.stem.startswith(("qnn", "indexing", "pools"))]


@pytest.mark.parametrize(
    ("path", "engine"),
    [*((path, "reference") for path in PROGRAMS), *((path, "compiled") for path in COMPILED)],
    ids=lambda value: getattr(value, "stem", value),
)
def test_results_are_those_of_tvm(path, engine):
    arrays, model = np.load(path.with_suffix(".npz")), af.compile(path, engine=engine, cache=False)
    results = model(*(arrays[port.name] for port in model.inputs))
    assert len(results) == len(arrays) - len(model.inputs)
    for index, result in enumerate(results):
        expected, label = arrays[f"out{index}"], f"output {index}"
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(result, expected, 1e-4, 1e-5, err_msg=label, strict=True)
        else:
            np.testing.assert_array_equal(result, expected, label, strict=True)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_every_attribute_survives_both_writers(path):
    module = relay.fromtext(path.read_text())
    back = tvm.ir.load_json(tvm.ir.save_json(relay.fromtext(module.astext())))
    tvm.ir.assert_structural_equal(back, module)


def test_every_operator_has_a_legalisation():
    assert {op.name for op in OPS.values()} <= LEGALISATIONS.functions.keys()


@pytest.mark.parametrize("per_channel", [False, True])
def test_quantize_tips_near_halves_as_tvm_does(per_channel):
    data, scale = np.arange(128, dtype=np.float32) * np.float32(0.03), np.float32(0.02)
    divided, multiplied = (
        np.floor(x.astype(float) + 0.5) for x in (data / scale, data * (1 / scale))
    )
    assert (divided != multiplied).any()
    x, scales = relay.var("x", shape=data.shape), np.full(data.shape if per_channel else (), scale)
    y = relay.qnn.quantize(x, relay.const(scales), relay.const(0), out_dtype="uint8")
    result = relay.create_executor().evaluate(relay.Function([x], y))(data).numpy()
    np.testing.assert_array_equal(result, divided if per_channel else multiplied)


def test_only_our_errors_come_out_of_mutated_operands_and_attributes():
    chance, refused = random.Random(0), 0
    outputs = [relay.fromtext(path.read_text())["main"].body.fields for path in PROGRAMS]
    changes = {
        r"(?<![\w%.])-?\d+(?![\w.\"])": ["0", "1", "-1", "-5", "7", "4000000000", str(2**63 - 1)],
        r"\b(float32|u?int\d+)\b": ["bool", "int8", "uint64", "float16"],
        r", \d+(?=[\])])": ["", ", 1, 1"],
    }
    for _ in range(300):
        text = chance.choice(chance.choice(outputs)).astext()
        pattern = chance.choice(list(changes))
        if places := list(re.finditer(pattern, text.partition("#[metadata]")[0])):
            start, end = chance.choice(places).span()
            try:
                relay.fromtext(text[:start] + chance.choice(changes[pattern]) + text[end:])
            except af.Error:
                refused += 1
    assert 50 < refused < 250
