"""The viewer, in a real browser."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.extend import Span, Spec, build_program, core, location_of

EXAMPLES = Path(__file__).parents[2] / "examples"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1600,900"
)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        assert not os.environ.get("CI"), "CI installs Chromium"
        pytest.skip("needs chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        opened.implicitly_wait(20)
        yield opened


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
    return browser.execute_script(script, selector)


def settle(browser):
    """Rows are drawn anew in the frame after a scroll."""
    frames = "requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(arguments[0])))"
    browser.execute_async_script(frames)


def visit(browser, path):
    browser.get(path.as_uri())
    assert find(browser, "body[data-ready] #source .row")
    settle(browser)


def test_a_source_line_lights_up_what_it_became(browser, command, tmp_path):
    model, weights = EXAMPLES / "resnet8.relay", EXAMPLES / "resnet8.npz"
    assert command("anchorfuse", "view", model, "--params", weights, "-o", "p.html").status == 0
    visit(browser, tmp_path / "p.html")
    assert texts(browser, "#passes button")[-1] == "convert-to-llvm"
    assert any("×" in note for note in texts(browser, "#stages .head p"))
    assert texts(browser, ".lit") == []

    browser.execute_script("document.querySelector('#source .body').scrollTop = 50 * 18")
    settle(browser)
    browser.find_element(
        "xpath", "//*[@id='source']//div[@class='row linked'][contains(., 'batch_norm(%0')]"
    ).click()
    settle(browser)
    lit = "\n".join(texts(browser, "#stages .row.lit"))
    for became in ("relay.nn.batch_norm", "core.add", "func.func private", "llvm.func"):
        assert became in lit
    assert [label.split()[:2] for label in texts(browser, ".node.lit text:nth-last-of-type(2)")][
        0
    ] == ["0", "conv"]
    (details,) = texts(browser, "#details")
    assert details.startswith("kernel 0: ")
    assert "GFLOP/s" in details
    assert "rules: " in details

    browser.find_element(
        "xpath", "//*[@id='source']//div[@class='row linked'][contains(., 'nn.relu(')]"
    ).click()
    settle(browser)
    assert len(find(browser, ".node.lit")) == 1, "later ReLUs only share this one's zeros"

    find(browser, ".node.kernel")[-1].click()
    settle(browser)
    assert any("nn.dense" in line for line in texts(browser, "#source .row.lit"))
    assert browser.get_log("browser") == []


def test_names_stay_text(browser, command, tmp_path):
    name = "</script><b id=marked>&amp;/* script */<!-- data -->"
    module = build_program({name: Spec((4,), np.dtype("float32"))}, core.exp)
    for op in module.walk():
        op.location = location_of(Span(name))
    af.write(module, tmp_path / "<i>.mlir")
    assert command("anchorfuse", "view", "<i>.mlir", "-o", "p.html").status == 0
    visit(browser, tmp_path / "p.html")
    assert texts(browser, "#marked, i") == []
    assert texts(browser, "#title") == ["<i>.mlir"]
    assert texts(browser, "#source .row") == [name]
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
