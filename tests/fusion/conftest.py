import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.dialects.program import build_program, main_function
from anchorfuse.dialects.shapes import Spec
from anchorfuse.runtime.reference import evaluate_function


@pytest.fixture
def agree():
    """Compile a function of arrays, compare it with the reference, and return its kernels."""

    def run(body, *arrays, rtol=1e-5, atol=1e-5, disable=(), **options):
        specs = {f"x{i}": Spec(array.shape, array.dtype) for i, array in enumerate(arrays)}
        module = build_program(specs, body)
        expected = evaluate_function(main_function(module), arrays)
        model = af.compile(module, cache=False, disable=["tight-arena", *disable], **options)
        for actual, wanted in zip(model(*arrays), expected, strict=True):
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(actual, wanted, rtol, atol, strict=True)
            else:
                np.testing.assert_array_equal(actual, wanted, strict=True)
        return model.specialise({name: spec.shape for name, spec in specs.items()}).kernels

    return run


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.standard_normal(shape, dtype=np.float32)
