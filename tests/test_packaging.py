import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_source_and_data_file_and_no_more(tmp_path):
    packages = [path.parent for path in ROOT.glob("*/__init__.py")]
    files = [*ROOT.glob("*.py"), ROOT / "py.typed", *(f for p in packages for f in p.rglob("*"))]
    sources = [f.relative_to(ROOT) for f in files if f.is_file() and "__pycache__" not in f.parts]
    for name in (*sources, "pyproject.toml", "README.md", "LICENSE", "tests/conftest.py"):
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "tree" / name)
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-I", "-c", build], cwd=tmp_path / "tree", check=True)
    (wheel,) = tmp_path.glob("*.whl")
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == {f"anchorfuse/{source.as_posix()}" for source in sources}
