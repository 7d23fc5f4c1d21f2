import json
import shutil

import numpy as np
import pytest
import shapely

from sidewalkmapper import SidewalkMapperError, evaluate
from sidewalkmapper.evaluation.overlap import buffered_areas
from sidewalkmapper.evaluation.scores import scores, tally
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import CROSSING
from sidewalkmapper.policy.checkpoint import load_checkpoint, save_checkpoint
from tests.support.town import lines, run_cli, write_lines

CELL = np.array([shapely.box(10, -20, 90, 20)])
STREET = lines([(0, 0), (100, 0)])


def test_a_network_is_perfect_against_itself(town):
    found = scores(tally(town.truth, town.truth, np.array([town.grid.box.buffer(-9)])))
    for name in ("iou", "iou_4m", "travsim", "f1", "routes", "kinds", "crossing_precision"):
        assert found[name] == pytest.approx(1)


def test_a_line_a_metre_off_by_hand():
    found = scores(tally(lines([(0, 1), (100, 1)]), STREET, CELL))
    assert (found["iou"], found["iou_2m"]) == pytest.approx((1 / 3, 3 / 5), abs=0.005)
    assert (found["f1"], found["routes"], found["travsim"]) == (1, 1, 1)


def test_a_small_gap_spoils_routes_and_travsim_but_not_f1():
    found = scores(tally(lines([(0, 0), (49.9, 0)], [(50.1, 0), (100, 0)]), STREET, CELL))
    assert (found["f1"], found["travsim"], found["fn"]) == pytest.approx((1, 0, 1))
    assert found["routes"] < 0.05


def test_a_false_branch_by_hand():
    found = scores(tally(lines([(0, 0), (50, 0), (100, 0)], [(50, 0), (50, 50)]), STREET, CELL))
    assert (found["tp"], found["fp"], found["fn"]) == (1, 2, 0)
    assert (found["travsim"], found["avg_degree"], found["precision"]) == pytest.approx(
        (1 / 3, 0.5, 102 / 150)
    )


def test_what_cannot_be_measured_is_none():
    assert scores(tally(Graph.empty(), STREET, CELL))["f1"] == 0
    assert scores(tally(STREET, Graph.empty()))["recall"] is None
    assert scores(tally(Graph.empty(), Graph.empty(), CELL))["f1"] is None


@pytest.mark.parametrize("seed", range(4))
def test_tiled_areas_equal_one_plain_union(seed):
    rng = np.random.default_rng(seed)
    one, other = (lines(*rng.uniform(-300, 300, (6, 3, 2))) for _ in range(2))
    a, b = (shapely.union_all(graph.lines).buffer(4) for graph in (one, other))
    assert buffered_areas(one, other, 4) == pytest.approx(((a & b).area, (a | b).area), rel=0.005)


def test_reference_scores_are_reproduced(data):
    for site, golden in json.loads((data / "golden.json").read_text()).items():
        folder = data / "sites" / site
        found = evaluate(folder, predictions=folder / "tile2net.gpkg")["overall"]
        for name, value in golden.items():
            assert found[name] == pytest.approx(value, abs=0.05 if name == "routes" else 0.005), (
                site,
                name,
            )


def test_the_command_reports_compares_and_draws(town, tmp_path):
    """The second model never moves, so it is behind by all of the first one's score."""
    idle = load_checkpoint().policy
    idle.stop[-1].bias.data += 1000
    save_checkpoint(tmp_path / "idle.safetensors", idle)
    done = run_cli(
        "eval", "--dataset", town.folder, "--against", tmp_path / "idle.safetensors", "--runs", 2,
        "--json", tmp_path / "r.json", "--error-maps", tmp_path / "maps",
    )  # fmt: skip
    report = json.loads((tmp_path / "r.json").read_text())
    against = report["against"]
    assert report["protocol"] == "proposed"
    assert report["overall"]["f1"] > 0.9
    assert 0 < report["overall"]["spread"]["iou"] < 0.05
    assert against["scenes"][town.folder.name]["iou"] == pytest.approx(-report["overall"]["iou"])
    assert (against["first_ahead"]["f1"], against["second_ahead"]["f1"]) == (1, 0)
    assert f"{report['overall']['iou']:.3f}" in done.stdout
    assert "seeds proposed from the image" in done.stdout
    assert len(list((tmp_path / "maps").glob("*.png"))) == 1


@pytest.mark.parametrize(("split", "is_learnt"), [("loose", True), ("train", True), ("val", False)])
def test_a_site_that_training_learns_from_is_said_to_be(town, tmp_path, split, is_learnt):
    (site := tmp_path / split / "site").mkdir(parents=True)
    for name in ("image.tif", "truth.gpkg"):
        shutil.copy(town.folder / name, site)
    for dataset in (tmp_path, site):
        notes = evaluate(dataset, model="default", quality="fast")["notes"]
        assert any("learns from them" in note for note in notes) == is_learnt


def test_the_papers_protocol_is_labelled_and_depends_on_its_seed(town):
    report = evaluate(town.folder, protocol="paper", runs=3)
    assert "ground-truth seed" in report["protocol_label"]
    assert report["overall"]["spread"]["iou"] > 0


def test_predictions_in_another_crs(town, tmp_path):
    path = write_lines(tmp_path / "p.geojson", town.truth, to_crs=4326)
    assert evaluate(town.folder, predictions=path)["overall"]["iou"] > 0.99
    with pytest.raises(SidewalkMapperError, match="--predictions"):
        evaluate(town.folder, predictions=path, model="default")


def test_the_report_never_replaces_the_predictions_even_with_a_layer_named(town, tmp_path):
    path = write_lines(tmp_path / "p.gpkg", town.truth, layer="mine")
    before = path.read_bytes()
    with pytest.raises(SidewalkMapperError, match="also an input"):
        evaluate(town.folder, predictions=f"{path}|layername=mine", json_file=path, overwrite=True)
    assert path.read_bytes() == before


def test_crossings_are_counted_one_by_one():
    def crossings(*paths, marked):
        return lines(*paths, kind=CROSSING, marked=marked)

    across = [[(x, 0), (x, 10)] for x in range(0, 100, 20)]
    truth = crossings(*across, marked=[1, 1, 0, np.nan, 1])
    bent, short, false = [(20, 0), (21.5, 5), (20, 10)], [(80, 0), (80, 3)], [(120, 0), (120, 10)]
    ours = crossings(across[0], bent, *across[2:4], short, false, marked=[1, 0, 1, 1, 1, 0])
    found = scores(tally(ours, truth))
    wanted = {"crossings_right": 4 / 5, "crossings_found": 4 / 5, "crossings_straight": 4 / 5}
    wanted |= {"marked_right": 1 / 2, "marked_found": 1 / 3}
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)


def test_widths_are_compared_with_the_best_constant():
    paths = [[(0, y), (100, y)] for y in range(0, 80, 20)]
    ours, truth = lines(*paths, width_m=[1.5, 2, 5, np.nan]), lines(*paths, width_m=[1, 2, 6, 3])
    found = scores(tally(ours, truth))
    measured = found["width_given"], found["width_error_m"], found["constant_error_m"]
    assert measured == pytest.approx((0.75, 0.5, 5 / 3))


def test_review_is_scored_by_the_wrong_stretches_that_it_comes_near():
    ours = lines([(0, 0), (100, 0)], [(0, 50), (30, 50)], [(0, 90), (8, 90)])
    truth = lines([(0, 0), (100, 0)], [(0, 200), (30, 200)])
    found = scores(tally(ours, truth, places=np.array([[10.0, 55], [20, 52], [50, 0], [4, 90]])))
    assert (found["review_found"], found["review_right"]) == (0.5, 0.5)


@pytest.mark.parametrize("seed", range(40))
def test_every_score_takes_empty_and_touching_networks(seed):
    """On a coarse lattice, lines, buffers, cells and tiles often only touch."""
    rng = np.random.default_rng(seed)
    one, other = (
        lines(
            *(rng.choice([192, 196, 198, 199, 200, 201, 202, 204, 260], (rng.integers(4), 2, 2))),
            kind=seed % 3,
        )
        for _ in range(2)
    )
    found = scores(tally(one, other, np.array([shapely.box(196, 196, 202, 260)]), one.xy))
    shares = {k: v for k, v in found.items() if v is not None and k not in ("tp", "fp", "fn")}
    assert all(0 <= value <= 1 + 1e-9 for value in shares.values())
    assert (found["iou"] is None) == (one.length_m + other.length_m == 0)
