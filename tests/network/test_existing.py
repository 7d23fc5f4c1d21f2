import json

import geopandas
import numpy as np
import pytest
import shapely

from sidewalkmapper import SidewalkMapperError, infer
from sidewalkmapper.geo.windows import WINDOW_M, plan_windows
from sidewalkmapper.network.conflate import conflate
from sidewalkmapper.network.identify import identify
from sidewalkmapper.network.joining import node_crossings
from sidewalkmapper.network.noding import node_lines
from sidewalkmapper.thresholds import OVERLAP_M
from sidewalkmapper.tracing.stitch import stitch
from tests.support.server import overpass_reply
from tests.support.town import (
    AWKWARD,
    CRS,
    assert_sound,
    f1,
    lines,
    loops,
    network_of,
    write_shapes,
)


def existing(*paths, **fields):
    network = network_of(*paths, **fields)
    return network.with_edges(node_lines(network.edges))


def completed(known, *paths):
    return identify(conflate(lines(*paths), known))


def new_m(network):
    return network.edges.length[network.edges.new].sum()


def counts(network):
    return len(network.edges), len(network.layers["nodes"]), network.edges.component.max()


@pytest.mark.parametrize("aside_m", [0, 1, 2.4, 2.6, 4])
def test_a_known_line_is_not_doubled_though_it_is_drawn_to_one_side(aside_m):
    assert new_m(completed(existing([(0, 0), (90, 0)]), [(5, aside_m), (80, aside_m)])) == 0


@pytest.mark.parametrize("gap_m", [1, 3, 6, 30])
def test_a_gap_between_known_lines_is_filled(gap_m):
    known = existing([(0, 0), (40, 0)], [(40 + gap_m, 0), (99, 0)])
    network = completed(known, [(0, 0.7), (99, 0.7)])
    assert network.edges.component.max() == 1
    assert new_m(network) == pytest.approx(gap_m, abs=0.6)


ACROSS = [(30, -30), (33, 30)]


def test_a_new_line_meets_a_known_one_once_but_passes_over_a_tunnel():
    assert counts(completed(existing([(0, 0), (90, 0)]), ACROSS)) == (4, 5, 1)
    tunnel = existing([(0, 0), (90, 0)], tunnel=["yes"])
    assert counts(completed(tunnel, ACROSS, [(40, 1), (80, 1)])) == (3, 6, 3)


@pytest.mark.parametrize("tags", [{"BRIDGE": "yes"}, {"bridge": "viaduct"}, {"layer": 1}])
def test_a_traced_path_passes_under_a_known_bridge_and_goes_on_from_its_end(tags):
    over_and_on = [(0, 1), (31.55, 1), (130, 1)]
    under = [ACROSS[0], (31.55, 1), ACROSS[1]]
    network = completed(existing([(0, 0), (90, 0)], **tags), under, over_and_on)
    assert counts(network) == (3, 5, 2)
    assert new_m(network) == pytest.approx(100, abs=1)


@pytest.mark.parametrize("seed", range(8))
def test_half_a_street_grid_is_completed_over_many_windows(seed):
    rng = np.random.default_rng(seed)
    places = np.mgrid[0:12, 0:12].transpose(1, 2, 0) * 75.0 + 60 + rng.uniform(-22, 22, (12, 12, 2))
    truth = lines(*places, *places.transpose(1, 0, 2))
    half = truth.keep(rng.random(len(truth.segments)) < 0.5)
    seen = truth.moved(truth.xy + rng.uniform(-1, 1, 2))
    traced = [
        (window, seen.clipped(window.core.buffer(OVERLAP_M, join_style="mitre")))
        for window in plan_windows(shapely.box(0, 0, 3 * WINDOW_M, 3 * WINDOW_M), CRS, 0.25)
    ]
    network = identify(conflate(stitch(traced), existing(*half.ends)))
    assert_sound(network)
    assert network.graph.length_m - new_m(network) == pytest.approx(half.length_m)
    assert network.graph.length_m == pytest.approx(truth.length_m, rel=0.01)
    assert (network.edges.component.max(), loops(network)) == (1, 11 * 11)
    assert f1(network.graph, truth) > 0.99


def scribbles(rng, count, grain_m):
    """With a coarse grain, many ends, middles and whole segments coincide."""
    walks = rng.uniform(0, 30, (count, 1, 2)) + rng.normal(0, 7, (count, 4, 2)).cumsum(axis=1)
    return (walks / grain_m).round() * grain_m + [329_500, 4_691_000]


@pytest.mark.parametrize("seed", range(60))
def test_any_tangle_keeps_its_known_lines_and_meets_them_only_at_nodes(seed):
    rng, grain_m = np.random.default_rng(seed), [1e-3, 1, 5][seed % 3]
    known = existing(*scribbles(rng, 4, grain_m))
    network = identify(conflate(node_crossings(lines(*scribbles(rng, 6, grain_m))), known))
    assert_sound(network)
    is_new = network.edges.new.to_numpy()[network.graph["edge"]]
    new, kept = network.graph.keep(is_new), network.graph.keep(~is_new)
    assert kept.length_m == pytest.approx(known.graph.length_m)
    assert not shapely.STRtree(kept.lines).query(new.lines, "crosses").size


@pytest.mark.parametrize("seed", range(60))
def test_any_tangle_is_cut_into_edges_that_meet_only_at_nodes(seed):
    drawn = network_of(
        *scribbles(np.random.default_rng(seed), 8, [1e-3, 1, 5][seed % 3]), row=range(8)
    )
    network = identify(drawn.with_edges(node_lines(drawn.edges, 0.5, cross=True)))
    assert_sound(network)
    assert shapely.covers(shapely.buffer(drawn.lines[network.edges.row], 0.71), network.lines).all()
    assert (
        shapely.multilinestrings(network.lines).buffer(0.71).covers(shapely.union_all(drawn.lines))
    )
    assert not shapely.STRtree(network.graph.lines).query(network.graph.lines, "crosses").size


@pytest.mark.parametrize("half", ["west", "every other line"])
def test_half_of_a_real_sites_truth_is_kept_and_not_doubled(data, tmp_path, half):
    site = data / "sites/test/boston-public-garden"
    truth = geopandas.read_file(site / "truth.gpkg", layer="paths")
    known = truth[truth.centroid.x < truth.centroid.x.median()] if half == "west" else truth[::2]
    known = known.assign(id=known.index + 700, note=AWKWARD)
    known.to_file(tmp_path / "half.gpkg")
    result = infer(site / "image.tif", tmp_path / "out.gpkg", existing=tmp_path / "half.gpkg")
    edges = geopandas.read_file(result.path, layer="edges")
    kept, new = edges[~edges.new], edges[edges.new]
    assert set(kept.note) == {AWKWARD}
    assert new.note.isna().all()
    for line in known.itertuples():
        pieces = kept[kept.source_id == line.id]
        again = shapely.line_merge(shapely.multilinestrings(pieces.geometry), directed=True)
        assert set(pieces.kind) == {line.kind}
        assert again.length == pytest.approx(line.geometry.length, abs=0.03)
        assert again.hausdorff_distance(line.geometry) < 0.021
    ends = new.boundary.union_all().buffer(4)
    doubled = new.union_all().intersection(known.union_all().buffer(2)).difference(ends)
    assert doubled.length < 0.01 * known.length.sum()
    assert new.length.sum() > 0.7 * (truth.length.sum() - known.length.sum())
    assert result.largest_share > 0.9
    assert not edges.sindex.query(new.geometry, "crosses").size


def test_existing_from_openstreetmap_and_then_from_that_output(
    town, clean, trace, server, tmp_path, monkeypatch
):
    paths = town.scene.paths
    ways = [
        ([town.lonlat(*xy) for xy in line.coords], {"highway": "footway", "surface": AWKWARD})
        for line in paths.chain_lines(paths.chains())[::2]
    ]
    street = ([town.lonlat(0, 0), town.lonlat(99, 99)], {"highway": "primary"})
    server.answer = lambda request: overpass_reply([*ways, street])
    monkeypatch.setenv("SIDEWALKMAPPER_OVERPASS_URL", server.url)
    assert f1(trace(town.image, existing="osm"), clean) > 0.95
    first = geopandas.read_file(trace.result.path, layer="edges")
    assert first[~first.new].osm_id.nunique() == len(ways)
    assert set(first[~first.new].surface) == {AWKWARD}

    again = infer(town.image, tmp_path / "again.geojson", existing=trace.result.path)
    assert again.existing_km == pytest.approx(sum(again.km.values()), rel=0.01)
    assert "ODbL" in json.loads(again.path.read_bytes())["metadata"]["attribution"]
    assert list(geopandas.read_file(again.path)) == list(first)


def test_where_openstreetmap_has_nothing_all_is_new(town, clean, trace, server, monkeypatch):
    server.answer = lambda request: overpass_reply([])
    monkeypatch.setenv("SIDEWALKMAPPER_OVERPASS_URL", server.url)
    assert trace(town.image, existing="osm", roads="osm").length_m == pytest.approx(clean.length_m)
    assert trace.result.notes[:2] == tuple(
        f"OpenStreetMap has no {n} here." for n in ("paths", "roads")
    )


def test_a_network_somewhere_else_is_an_error(town, trace, tmp_path):
    path = write_shapes(tmp_path / "paths.gpkg", [shapely.LineString([(5e5, 4e6), (5e5, 4.1e6)])])
    with pytest.raises(SidewalkMapperError, match="No path"):
        trace(town.image, existing=path)
