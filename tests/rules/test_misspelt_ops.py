"""A rule that could never match, for a slip in an op's name, is refused and not ignored."""

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.dialects.program import build_program
from anchorfuse.dialects.shapes import Spec
from anchorfuse.extend import Rewrite, Tensor, op, rewrite, rule


def twice(name):
    @rule
    def once_is_enough(x: Tensor) -> Rewrite:
        return rewrite(op(name)(op(name)(x)), to=op(name)(x))

    module = build_program({"x": Spec((2,), np.dtype("float32"))}, lambda x: -x)
    return af.compile(module, rules=[once_is_enough])


@pytest.mark.parametrize("name", ["core.flor", "relay.nn.rellu"])
def test_a_misspelt_op_is_named_with_the_rule_and_its_file(name):
    with pytest.raises(af.Error, match=rf"test_misspelt_ops.py:\d+.*once_is_enough.*{name}"):
        twice(name)


@pytest.mark.parametrize("name", ["core.floor", "relay.nn.relu"])
def test_a_real_op_is_accepted(name):
    assert twice(name)(np.ones(2, np.float32))[0].tolist() == [-1, -1]
