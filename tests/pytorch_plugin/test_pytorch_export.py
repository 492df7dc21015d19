"""Exported programs, modules and `.pt2` files. CI's step `pytorch` installs PyTorch."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.extend import Rewrite, Tensor, op, rewrite, rule
from anchorfuse.tools.cli import main

torch = pytest.importorskip("torch")
nn = torch.nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(4, 3)
        self.register_buffer("calls", torch.zeros(1))
        self.register_buffer("turned", torch.arange(6.0).view(3, 2).t(), persistent=False)

    def forward(self, x, y, power=1):
        self.calls.add_(1)
        hidden = torch.tanh(self.dense(x)).mul_(self.turned[1]) + y
        left, right = hidden.split([1, 2], 1)
        left = torch.cond(x.sum() > 0, lambda t: t + 1, lambda t: t - 1, (left,))
        with torch.no_grad():
            right = right.clamp(max=float("inf")) ** power
        return {"left": left.view(x.shape[0]).double(), "places": right.max(1)[1]}


HIDDEN_LINE = Net.forward.__code__.co_firstlineno + 2


def inputs(batch):
    return torch.randn(batch, 4), torch.randn(batch, 3)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(0)
    net, batch = Net(), {0: torch.export.Dim("batch", max=8)}
    program = torch.export.export(net, (*inputs(2), 3), dynamic_shapes=(batch, batch, None))
    torch.export.save(program, path := tmp_path_factory.mktemp("pt2") / "net.pt2")
    return net, program, path


def agrees(model, net, batch):
    x, y = inputs(batch)
    found = model.run({"x": x, "y": y})
    for name, expected in net(x, y, 3).items():
        torch.testing.assert_close(torch.from_numpy(found[name]), expected, atol=1e-5, rtol=1e-5)
    net.calls.zero_()
    return found


def test_the_tail_of_erfc_and_the_truth_of_imaginary_numbers():
    class Edges(nn.Module):
        def forward(self, x):
            return torch.erfc(x).log(), torch.complex(x * 0, x).bool()

    x = torch.tensor([-3.0, 0.0, 0.5, 5.5, 7.0, 9.0])
    for found, expected in zip(af.compile(Edges(), (x,))(x), Edges()(x), strict=True):
        torch.testing.assert_close(torch.from_numpy(found), expected)


@pytest.mark.parametrize("form", ["program", "functional", "file", "stored"])
def test_an_exported_program_keeps_its_open_sizes(exported, form, tmp_path):
    net, program, path = exported
    if form == "stored":
        af.write(af.read(path), path := tmp_path / "net.mlir")
    given = {"program": lambda: program, "functional": program.run_decompositions}
    model = af.compile(given.get(form, lambda: path)(), engine="reference")
    assert [port.name for port in model.inputs] == ["x", "y"]
    for batch in (1, 5):
        assert agrees(model, net, batch)["calls.next"] == 1
    x, y = inputs(2)
    assert model.run({"x": x, "y": y, "calls": np.float32([4])})["calls.next"] == 5
    with pytest.raises(af.Error, match="axis 0 of x being at most 8"):
        model(*inputs(9))
    with pytest.raises(af.Error, match="axis 0 of y being as long as axis 0 of x"):
        model(x, y[:1])


def test_a_file_with_open_sizes_is_compiled_once(exported):
    net, _, path = exported
    model = af.compile(path, cache=False)
    for batch in (1, 8, 5):
        agrees(model, net, batch)
    with pytest.raises(af.Error, match="axis 0 of x being at most 8"):
        model(*inputs(9))
    assert model.variants == 1


def test_a_module_with_example_inputs():
    module, x = nn.Sequential(nn.Conv1d(2, 3, 3), nn.GELU()), torch.randn(1, 2, 9)
    expected = module(x).detach().numpy()
    models = af.compile(module, (x,)), af.compile(module, example_inputs={"input": x})
    module[0].weight.data.zero_()
    for model in models:
        np.testing.assert_allclose(model(x)[0], expected, atol=1e-6)
    with pytest.raises(af.Error, match="needs example inputs"):
        af.compile(module)


def test_no_library_of_pytorchs_narrows_the_sizes_or_takes_an_op():
    conv, batch = nn.Conv2d(3, 4, 3), {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(conv, (torch.randn(2, 3, 5, 5),), dynamic_shapes=(batch,))
    lstm, steps = nn.LSTM(4, 5, bidirectional=True), torch.randn(3, 2, 4)
    images = torch.randn(20, 3, 5, 5)
    for model, x, expected in ((program, images, conv(images)), (lstm, steps, lstm(steps)[0])):
        found = af.compile(model, example_inputs=x, engine="reference")(x)[0]
        np.testing.assert_allclose(found, expected.detach(), atol=1e-5)
    assert torch.backends.mkldnn.enabled


def test_rules_match_aten_ops(exported):
    @rule
    def misread(x: Tensor) -> Rewrite:
        """Wrong, so that it shows."""
        return rewrite(op("aten.tanh")(x), to=op("aten.relu")(x))

    model = af.compile(nn.Tanh(), (torch.ones(2),), rules=[misread])
    assert model(np.float32([-2, 3]))[0].tolist() == [0, 3]


def test_commands_take_the_file_and_show_pythons_lines(exported, tmp_path, capsys):
    model = [str(exported[2]), "--shape", "x=2,4", "--shape", "y=2,3"]
    assert not main(["check", *model])
    assert not main(["explain", *model])
    assert f"test_pytorch_export.py:{HIDDEN_LINE}" in capsys.readouterr().out
    assert not main(["view", *model, "-o", str(tmp_path / "net.html")])
    from anchorfuse.tools.view.source import text_rows

    span = af.extend.Span(__file__, HIDDEN_LINE, HIDDEN_LINE)
    (row,) = [row for row in text_rows(exported[2], {span: 7}) if row[2]]
    assert row[0] == str(HIDDEN_LINE) and "torch.tanh(self.dense(x))" in row[1]


def altered(path, target, change):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def test_nothing_in_the_file_is_unpickled_or_evaluated(exported, tmp_path, monkeypatch):
    import sympy

    def forbidden(*_, **__):
        pytest.fail("it was called")

    monkeypatch.setattr(torch, "load", forbidden)
    monkeypatch.setattr(pickle, "loads", forbidden)
    monkeypatch.setattr(sympy.parsing.sympy_parser, "eval_expr", forbidden)
    junk = lambda name, data: b"junk" if "sample_inputs" in name else data
    model = af.compile(altered(exported[2], tmp_path / "net.pt2", junk), engine="reference")
    agrees(model, exported[0], 3)


@pytest.mark.parametrize(
    "entry, old, new, message",
    [
        ("weights_config", b'"use_pickle": false', b'"use_pickle": true', "is pickled"),
        (
            "weights_config",
            b'"storage_offset": {"as_int": 0',
            b'"storage_offset": {"as_int": 9',
            "reaches outside",
        ),
        ("model.json", b"torch.ops.aten.tanh.default", b"torch.load", "op torch.load is not"),
        ("model.json", b'"name": "self"', b'"name": "itself"', "not a sound .pt2"),
        ("model.json", b'"graph_module"', b'"other"', "it lacks 'graph_module'"),
        ("model.json", b'"major": 8', b'"major": 99', "schema is version 99"),
    ],
)
def test_a_damaged_file_is_refused(exported, tmp_path, entry, old, new, message):
    change = lambda name, data: data.replace(old, new) if entry in name else data
    with pytest.raises(af.Error, match=f"bad.pt2: error: .*{message}"):
        af.read(altered(exported[2], tmp_path / "bad.pt2", change))


def test_a_cut_file_is_refused(exported, tmp_path):
    (tmp_path / "cut.pt2").write_bytes(exported[2].read_bytes()[:2000])
    with pytest.raises(af.Error, match=r"not a sound \.pt2 file"):
        af.read(tmp_path / "cut.pt2")


def test_the_manuals_list_of_ops_is_current():
    from anchorfuse.plugins.pytorch import op_table

    assert (Path(__file__).parents[2] / "docs/pytorch-ops.md").read_text() == op_table.page()
