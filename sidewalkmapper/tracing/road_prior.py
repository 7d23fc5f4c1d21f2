"""What street centrelines say about paths: their kinds, their gaps, and where they cannot be."""

from collections.abc import Callable

import numpy as np
import shapely
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network.graph import CROSSING, FOOTWAY, SIDEWALK, Graph
from sidewalkmapper.network.joining import node_crossings
from sidewalkmapper.network.roads import BRIDGE, MOTORWAY

MOTORWAY_HALF_WIDTH_M = 6.0
ROADSIDE_M = 18.0
CARRIAGEWAY_M = 2.5
PARALLEL = 0.9
LONGEST_GAP_M = 30.0
STRAIGHT_ON = 0.95
UNLIKELY = 0.15
PROBES = 16


def beside(graph: Graph, roads: Graph) -> tuple[Floats, Floats]:
    """For each segment, the distance to the nearest road, and how parallel to it it is (0 to 1)."""
    away_m, parallel = np.full(len(graph.segments), np.inf), np.zeros(len(graph.segments))
    (ours, theirs), metres = shapely.STRtree(roads.lines).query_nearest(
        shapely.points(graph.middles), 2 * ROADSIDE_M, return_distance=True, all_matches=False
    )
    away_m[ours] = metres
    parallel[ours] = np.abs((graph.headings[ours] * roads.headings[theirs]).sum(axis=1))
    return away_m, parallel


def off_motorways(graph: Graph, roads: Graph) -> Graph:
    """Take out whatever is on a motorway, unless it runs along a bridge over it."""
    motorways = shapely.STRtree(roads.lines[roads.kind == MOTORWAY])
    on_motorway = np.zeros(len(graph.segments), bool)
    on_motorway[motorways.query(graph.lines, "dwithin", MOTORWAY_HALF_WIDTH_M)[0]] = True
    away_m, parallel = beside(graph, roads.keep(roads.kind == BRIDGE))
    return graph.keep(~on_motorway | ((away_m < ROADSIDE_M) & (parallel > PARALLEL)))


def kind_odds(graph: Graph, roads: Graph) -> Floats:
    """Factors for the chance of each kind, for each segment."""
    away_m, parallel = beside(graph, roads.keep(roads.kind != MOTORWAY))
    odds = np.ones((len(away_m), 3))
    odds[away_m > ROADSIDE_M, SIDEWALK] = odds[away_m > ROADSIDE_M, CROSSING] = UNLIKELY
    odds[(away_m < ROADSIDE_M * 0.6) & (parallel > PARALLEL), FOOTWAY] = UNLIKELY
    odds[(away_m < CARRIAGEWAY_M) & (parallel < PARALLEL), CROSSING] = 1 / UNLIKELY
    return odds


def bridge_gaps(
    graph: Graph, tips: Ints, roads: Graph, is_unmapped: Callable[[Floats], Bools]
) -> Graph:
    """Carry a line that stops beside a street straight on, to where it shows again."""
    tree, pairs = KDTree(graph.xy), []
    for tip in tips:
        # The last vertex alone gives a poor heading, so look some way back along the line.
        trail = graph.xy[list(graph.reach(tip, 10))]
        heading = graph.xy[tip] - trail.mean(axis=0)
        nearby = np.array(
            sorted(
                set(tree.query_ball_point(graph.xy[tip], LONGEST_GAP_M))
                - graph.reach(tip, 2 * LONGEST_GAP_M)
            ),
            int,
        )
        offsets = graph.xy[nearby] - graph.xy[tip]
        gaps_m = np.hypot(*offsets.T)
        is_ahead = offsets @ heading > STRAIGHT_ON * gaps_m * np.hypot(*heading)
        if is_ahead.any():
            pairs.append((tip, nearby[is_ahead][gaps_m[is_ahead].argmin()]))
    links = Graph.of(graph.xy, pairs).welded()
    away_m, parallel = beside(links, roads)
    wanted = (away_m > CARRIAGEWAY_M) & (away_m < ROADSIDE_M) & (parallel > STRAIGHT_ON)
    wanted[shapely.STRtree(roads.lines).query(links.lines, "dwithin", CARRIAGEWAY_M)[0]] = False
    along = links.ends[:, :1] + np.diff(links.ends, axis=1) * np.linspace(0, 1, PROBES)[:, None]
    wanted &= ~is_unmapped(along.reshape(-1, 2)).reshape(-1, PROBES).any(axis=1)
    return node_crossings(Graph.stack([graph, links.keep(wanted).densified(2.0)]).welded())
