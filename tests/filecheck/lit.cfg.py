"""lit's settings. `pytest` runs these tests too."""

import os
import shutil
import sys

import lit.formats

config, lit_config = globals()["config"], globals()["lit_config"]
config.name = "anchorfuse"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".relay", ".pir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = lit_config.params.get("scratch", config.test_source_root)
config.environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
config.environment["ANCHORFUSE_CACHE"] = "off"

if mlir_opt := shutil.which("mlir-opt-19") or shutil.which("mlir-opt"):
    config.available_features.add("mlir-opt")
    config.substitutions.append(("%mlir-opt", mlir_opt))
