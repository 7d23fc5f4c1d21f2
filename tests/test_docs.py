"""Runs the commands and the Python that the docs show, on a synthetic town under their names."""

import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
import typer.main
from typer.testing import CliRunner

from sidewalkmapper.cli.main import app, join_boxes
from tests.support.programs import Qgis, run
from tests.support.town import read_network, write_lines, write_shapes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(
    r"^    (?:.*[/ ])?(sidewalkmapper [a-z].*|qgis_process .*)$|^```python\n((?s:.*?))```", re.M
)
# These need a public service or a cluster, so only their options are checked here. Their own tests
# run them against servers on loopback.
ELSEWHERE = re.compile(r"infer --bbox|--scheduler|--dataset seattle")
BRIEF_TRAINING = """
pretrained = false
data.synthetic_scenes = 0
rollout.max_steps = 300
maps = {epochs = 1, steps = 1, scenes = 1}
pre = {epochs = 1, steps = 1, scenes = 1}
grpo = {epochs = 1, steps = 1, scenes = 1}
"""


@pytest.fixture
def desk(town, clean, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for site in ("train/a", "val/b", "test/garden"):
        Path("sites", site).mkdir(parents=True)
        for name in ("image.tif", "truth.gpkg"):
            shutil.copy(town.folder / name, Path("sites", site))
    for name in ("ortho.tif", "city.tif"):
        shutil.copy(town.image, name)
    for name in ("paths.gpkg", "checked.gpkg", "other-tool.gpkg"):
        shutil.copy(town.folder / "clean.gpkg", name)
    write_lines(tmp_path / "city.gpkg", town.truth.keep(town.truth["kind"] == 0))
    write_shapes(
        tmp_path / "streets.gpkg", [shapely.LineString(town.grid.box.exterior.coords[:3:2])]
    )
    write_shapes(tmp_path / "stops.gpkg", shapely.points(town.truth.middles[:2]))
    heights = np.full((1, *town.grid.shape), 20, "float32")
    town.save(tmp_path / "heights.tif", heights)
    Path("project.qgs").write_text('<qgis version="3.22.0"/>')
    Path("brief.toml").write_text(BRIEF_TRAINING)


@pytest.mark.usefixtures("desk")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name
)
def test_a_pages_examples_run_in_order(page, tmp_path):
    qgis, names = None, {}
    for line, python in EXAMPLE.findall(page.read_text()):
        program, *words = shlex.split(line) or [None]
        if python:
            exec(python, names)
        elif program == "qgis_process":
            qgis = qgis or Qgis(tmp_path, enabled=False)
            run(qgis.process, *words, env=qgis.environment)
            if "OUTPUT_LINES=walkshed.gpkg" in words:
                assert read_network("walkshed.gpkg").length_m > 1000
        elif ELSEWHERE.search(line):
            name, *options = join_boxes(words)
            typer.main.get_command(app).commands[name].make_context(name, options)
        else:
            run_here(words)


def run_here(words):
    out = Path(words[words.index("--out") + 1]) if "--out" in words else None
    if out and out.is_file():
        out.unlink()
    elif out and out.is_dir():
        shutil.rmtree(out)
    brief = ["--config", "brief.toml"] if words[0] == "train" else []
    done = CliRunner().invoke(app, [*words, *brief], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert not out or os.path.getsize(out)
    if "--from" in words:
        assert re.search(r"Before +(0\.9|1\.0).*\nAfter +[01]\.\d", done.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
