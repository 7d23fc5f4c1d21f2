import json

import geopandas
import numpy as np
import pyarrow
import pytest
import shapely

from sidewalkmapper import SidewalkMapperError, infer
from sidewalkmapper.geo.windows import WINDOW_M, plan_windows
from sidewalkmapper.network.existing import Existing
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.joining import node_crossings
from sidewalkmapper.network.noding import cut_at_junctions
from sidewalkmapper.network.spool import Network
from sidewalkmapper.network.table import Edges, Settled
from sidewalkmapper.tracing.stitch import OVERLAP_M, stitch
from tests.support.server import overpass_reply
from tests.support.town import AWKWARD, CRS, assert_sound, f1, lines, write_shapes


def existing(*paths, **fields):
    shapes, blank = (
        np.array([shapely.LineString(path) for path in paths]),
        np.zeros(len(paths), int),
    )
    fields = {name: pyarrow.array(values) for name, values in fields.items()}
    return Existing(cut_at_junctions(Edges.from_lines(shapes, blank, blank + 1.0, fields)))


def completed(known, *paths):
    return Network(known.completed([Settled(Edges.of(lines(*paths)))]))


def new_m(network):
    return network.kind_m.sum() - network.existing_m


@pytest.mark.parametrize("aside_m", [0, 1, 2.4, 2.6, 4])
def test_a_known_line_is_not_doubled_though_it_is_drawn_to_one_side(aside_m):
    assert new_m(completed(existing([(0, 0), (90, 0)]), [(5, aside_m), (80, aside_m)])) == 0


@pytest.mark.parametrize("gap_m", [1, 3, 6, 30])
def test_a_gap_between_known_lines_is_filled(gap_m):
    known = existing([(0, 0), (40, 0)], [(40 + gap_m, 0), (99, 0)])
    network = completed(known, [(0, 0.7), (99, 0.7)])
    assert len(network.component_m) == 1
    assert new_m(network) == pytest.approx(gap_m, abs=0.6)


def test_a_new_line_meets_a_known_one_once_but_passes_over_a_tunnel():
    across = [(30, -30), (33, 30)]
    network = completed(existing([(0, 0), (90, 0)]), across)
    assert (network.edge_count, network.node_count) == (4, 5)
    network = completed(existing([(0, 0), (90, 0)], tunnel=["yes"]), across, [(40, 1), (90, 1)])
    assert (network.edge_count, len(network.component_m)) == (3, 3)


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
    network = Network(existing(*half.ends).completed(stitch(traced)))
    assert_sound(network)
    assert network.existing_m == pytest.approx(half.length_m)
    assert network.component_m == pytest.approx([truth.length_m], rel=0.01)
    assert network.edge_count - network.node_count + 1 == 11 * 11
    assert f1(Graph.stack([part.edges.graph() for part in network.parts()]), truth) > 0.99


def scribbles(rng, count, grain_m):
    """With a coarse grain, many ends, middles and whole segments coincide."""
    walks = rng.uniform(0, 30, (count, 1, 2)) + rng.normal(0, 7, (count, 4, 2)).cumsum(axis=1)
    return (walks / grain_m).round() * grain_m + [329_500, 4_691_000]


@pytest.mark.parametrize("seed", range(60))
def test_any_tangle_keeps_its_known_lines_and_meets_them_only_at_nodes(seed):
    rng, grain_m = np.random.default_rng(seed), [1e-3, 1, 5][seed % 3]
    known = existing(*scribbles(rng, 4, grain_m))
    traced = node_crossings(lines(*scribbles(rng, 6, grain_m)))
    network = Network(known.completed([Settled(Edges.of(traced))]))
    assert_sound(network)
    new, kept = (part.edges for part in network.parts())
    assert kept.lengths_m.sum() == pytest.approx(known.edges.lengths_m.sum())
    assert not shapely.STRtree(kept.graph().lines).query(new.graph().lines, "crosses").size


@pytest.mark.parametrize("seed", range(60))
def test_any_tangle_is_cut_into_edges_that_meet_only_at_nodes(seed):
    shapes = shapely.linestrings(scribbles(np.random.default_rng(seed), 8, [1e-3, 1, 5][seed % 3]))
    drawn = Edges.from_lines(shapes, np.zeros(8, int), np.ones(8), {"row": pyarrow.array(range(8))})
    edges = cut_at_junctions(drawn, 0.5, np.ones(8, bool))
    assert_sound(Network.of(edges))
    assert shapely.covers(shapely.buffer(shapes[edges.fields["row"]], 0.71), edges.lines()).all()
    assert shapely.multilinestrings(edges.lines()).buffer(0.71).covers(shapely.union_all(shapes))
    assert not shapely.STRtree(edges.graph().lines).query(edges.graph().lines, "crosses").size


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
        f"OpenStreetMap has no {n} here." for n in ("roads", "paths")
    )


def test_a_network_somewhere_else_is_an_error(town, trace, tmp_path):
    path = write_shapes(tmp_path / "paths.gpkg", [shapely.LineString([(5e5, 4e6), (5e5, 4.1e6)])])
    with pytest.raises(SidewalkMapperError, match="No path"):
        trace(town.image, existing=path)
