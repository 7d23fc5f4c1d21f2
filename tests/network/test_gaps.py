import geopandas
import networkx
import numpy as np
import pytest
import shapely

from sidewalkmapper import convert
from sidewalkmapper.network.finish import finish
from sidewalkmapper.network.noding import node_lines
from sidewalkmapper.network.sight import packed
from sidewalkmapper.network.trips import trees
from sidewalkmapper.network.ways import Ways
from tests.support.town import network_of, table

STREETS = [[(at, -50), (at, 450)] for at in range(0, 401, 100)]
STREETS += [np.flip(street, axis=1) for street in STREETS]


def grid_town(*missing, hidden=None, destinations=None):
    """Sidewalks and crossings 7 m from each centreline, but for those in the `missing` boxes."""
    paths = shapely.MultiLineString(
        [np.add(s, [7 * side] * 2) for s in STREETS for side in (-1, 1)]
    )
    paths = shapely.node(paths) - shapely.union_all(
        [shapely.box(*box) for box in missing] or [shapely.Polygon()]
    )
    lines = [line.coords for line in paths.geoms]
    network = network_of(
        *lines, kind=["crossing" if line.length == 14 else "sidewalk" for line in paths.geoms]
    )
    area, (y, x) = shapely.box(-40, -40, 440, 440), np.mgrid[439:-40:-2, -39:440:2]
    sight = network.table([area], cells=[packed(~shapely.contains_xy(hidden, x, y))])
    network = network.with_layers(coverage=network.table([area]), sight=sight)
    roads = node_lines(table(*STREETS, name=[f"Street {at}" for at in range(10)]), cross=True)
    return finish(network, roads, destinations).layers["gaps"]


def test_a_whole_network_has_no_gaps():
    assert grid_town().empty


def test_a_missing_sidewalk_and_a_missing_crossing_are_found_where_they_belong():
    gaps = grid_town((120, 105, 180, 109), (305, 195, 309, 205)).set_index("kind")
    assert gaps.street.to_dict() == {"sidewalk": "Street 6", "crossing": "Street 7"}
    assert (gaps.side["sidewalk"], gaps.length_m["sidewalk"]) == ("left", pytest.approx(60, abs=8))
    assert (
        shapely.LineString([(120, 107), (180, 107)]).buffer(0.5).contains(gaps.geometry["sidewalk"])
    )
    assert (
        gaps.geometry["crossing"].hausdorff_distance(shapely.LineString([(307, 193), (307, 207)]))
        < 8
    )


def test_hidden_ground_is_never_a_gap():
    assert grid_town((120, 105, 180, 109), hidden=shapely.box(110, 101, 190, 115)).empty


def test_a_short_gap_ranks_above_a_long_one_unless_the_long_one_leads_to_a_destination():
    short, long = (140, 105, 160, 109), (215, 305, 285, 309)
    assert grid_town(short, long).length_m.is_monotonic_increasing
    assert grid_town(
        short, long, destinations=np.array([[250.0, 308]])
    ).length_m.is_monotonic_decreasing


@pytest.mark.parametrize("seed", range(5))
def test_sums_over_the_trees_agree_with_networkx(seed):
    rng = np.random.default_rng(seed)
    xy, links = rng.uniform(0, 1200, (40, 2)), rng.integers(40, size=(90, 2))
    metres, goals = (
        rng.uniform(1, 2, 90) * np.hypot(*(xy[links[:, 0]] - xy[links[:, 1]]).T) + 1,
        np.arange(5),
    )
    graph, ours, theirs = networkx.MultiGraph(), np.zeros(40), np.zeros(40)
    graph.add_nodes_from(range(40))
    graph.add_weighted_edges_from(zip(*links.T, metres, strict=True))
    for goal in goals:
        for path in networkx.single_source_dijkstra_path(graph, goal, 900).values():
            theirs[path] += 1
    for some in trees(Ways(links, metres, 40), xy, goals, 900, 900):
        np.add.at(ours, some.nearby[some.start], some.passing(np.ones(len(some.start))))
        assert some.along(np.append(metres, 0)[some.link]) == pytest.approx(some.metres)
    assert ours.tolist() == theirs.tolist()


def test_the_sidewalks_of_a_block_by_a_bus_stop_rank_in_the_top_tenth(data, tmp_path):
    """The block is that of the stop with the most path near it, and both its sides go."""
    city = data / "city"
    paths, stops = (
        geopandas.read_file(city / f"{name}.gpkg").to_crs(32633) for name in ("paths", "bus-stops")
    )
    options = {"roads": city / "roads.gpkg", "destinations": city / "bus-stops.gpkg"}
    streets = geopandas.read_file(
        convert(city / "paths.gpkg", tmp_path / "a.gpkg", **options).path, layer="streets"
    )
    blocks = streets[
        (streets.left == "present") & (streets.right == "present") & streets.length.between(80, 250)
    ]
    stops = stops[stops.distance(blocks.union_all()) < 15]
    stop = max(
        stops.geometry,
        key=lambda one: paths.length[paths.sindex.query(one, "dwithin", distance=300)].sum(),
    )
    block = blocks.geometry[blocks.distance(stop).idxmin()]
    cleared = block.buffer(22, cap_style="flat")
    paths.assign(geometry=paths.difference(cleared)).to_file(tmp_path / "less.gpkg")
    gaps = geopandas.read_file(
        convert(tmp_path / "less.gpkg", tmp_path / "b.gpkg", **options).path, layer="gaps"
    )
    own = gaps[(gaps.kind == "sidewalk") & gaps.centroid.within(cleared)]
    assert own.length.sum() > block.length
    assert own["rank"].min() <= len(gaps) / 10
