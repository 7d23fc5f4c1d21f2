import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.town import assert_same, read_network

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_outside_the_checkout(town, clean, tmp_path, route):
    """The package goes in a folder of its own, which is searched before the checkout."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    if route == "wheel":
        subprocess.run([*pip, "wheel", *offline, "--wheel-dir", tmp_path, ROOT], check=True)
        (source,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        source = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    subprocess.run([*pip, "install", *offline, "--target", tmp_path / "site", source], check=True)
    assert (tmp_path / "site/sidewalkmapper/models/default.safetensors").exists()
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    script = "import sidewalkmapper; print(sidewalkmapper.__file__)"
    assert str(tmp_path) in subprocess.check_output(
        [sys.executable, "-c", script], text=True, **outside
    )
    program = tmp_path / "site/bin/sidewalkmapper"
    subprocess.run([program, "infer", town.image, "--out", "paths.gpkg"], check=True, **outside)
    subprocess.run([program, "sources"], check=True, **outside)
    assert_same(read_network(tmp_path / "paths.gpkg"), clean)
