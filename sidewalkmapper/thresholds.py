"""The numbers that decide the map. A window that was saved under other values is not reused.

A confidence is the mean of the model's centreline heat, from 0 to 1.
"""

# Walking

SEED_PEAK_CELLS = 9  # Paths closer than this, about 5 m, share a seed, and are found by walking.
SEED_SPACING_M = 32.0  # Seeds that are planted together would otherwise trace one path twice.
COVERED_M = 3.0  # A seed this near a line is on a path that is already traced.
SHORTEST_STEP_M = 0.9  # A shorter step has no clear direction.
EDGE_PULL_M = 2.0  # A step that ends this near the edge of the imagery runs on, as the path does.
LEAST_MOVE_SHARE = 0.12  # Backing off to a move with less of the best one's chance is a guess.
TRAIL_DETOUR, TRAIL_SLACK_M = 1.5, 2.5  # A place reached with less detour is the walker's trail.
RETRACE_SLOPE = 0.4  # A step that leaves its trail at a lower slope only draws it again.

# One window's proposals

SPACING_M = 2.0  # Lines are centred and judged in pieces about as long as a path is wide.
CENTRING_M, CENTRING_ROUNDS = 1.5, 3  # Further out, the ridge of the heat is another path's.
GAP_M = 5.0  # A walker stops about this short of a path that it was heading for.
SIDE_LINK_M, LEAST_SIDE_LINK = 7.0, 0.35  # A link this short has no seed, and is easily passed.
THIN_LOOP_M = 2.0  # A loop that is narrower on average is one path, drawn twice.
SIMPLIFY_M = 0.2  # Under a pixel, so that no bend that can be seen is lost.

# Stitching

OVERLAP_M = 2.0  # Windows see a path up to this far apart, so each draws this far past its border.

# Pruning: the less a line connects, and the more harm it does if false, the surer it must be

SURE, MOST_DOUBT_M = 0.5, 10.0  # A line's doubt is its length times what it lacks of being sure.
LEAST_CROSSING = 0.4  # A false crossing sends people into traffic, however short it is.
LEAST_UNMARKED_CROSSING = 0.45  # With no paint, the model goes by how the corners face each other.
LEAST_LOOSE_CROSSING = 0.55  # One that leads to no path is mostly a stop line, or hatching.
CROSSING_SHARE = 0.4  # A line between junctions is judged as a crossing if this much of it is.
LEAST_SPARE_LINK, DETOUR = 0.35, 3.0  # A fainter link stays only if it spares this long a detour.
LEAST_DEAD_END = 0.35  # A dead end carries no through trip, so losing a true one costs little.
LEAST_TIP = 0.3  # Walkers run on a little past where a path ends.
LEAST_ISLAND, ISLAND_SCALE_M = 0.75, 300.0  # For a tiny piece; it falls by e over this length.
SPUR_M = 5.0  # A shorter dead end, or piece, is a kerb ramp or a doorstep.
SHORT_LINK_M = 1.5  # Two forks this near are one crossroads.
KIND_SWITCH_M = 1.5  # A change of kind along a line must explain at least this much of it.
STRAIGHT_CROSSING_M = 2.5  # A crossing that bends less than this is straight, and drawn badly.

# Roads

MOTORWAY_HALF_WIDTH_M = 6.0  # Two lanes and a shoulder.
ROADSIDE_M = 22.0  # The furthest that a boulevard's sidewalk is from its centreline.
ON_ROAD_M, STREET_M = 1.8, 14.0  # Lines this near a centreline are in the road, and beside it.
ON_ROAD_ODDS, ROADSIDE_ODDS = 0.2, 2.0  # What each place multiplies the odds of a line by.
DECK_HALF_WIDTH_M = 10.0  # A viaduct of four lanes and two sidewalks.
ABUTMENT_M = 8.0  # This near a bridge's end, paths on it meet those on the ground.
UNDERPASS_M = 60.0  # The longest that a path is carried on, unseen, under a viaduct.

# Comparing lines

PARALLEL = 0.85  # The cosine of 32 degrees, which allows for corners and wobble.
SAME_PATH_M = 2.5  # A traced line this near a known one is the same path, whatever its direction.
ALONGSIDE_M = 4.5  # A known line may be drawn this far to one side of the path in the imagery.
REJECTED_M = 3.0  # Within this, a line is one that the user deleted, in imagery that has shifted.
LEAST_SEEN = 0.3  # A fainter line along a known one is the model carrying on over bare ground.
SHORTEST_LOST_M = 5.0  # A shorter known line is too small to miss.

# Measuring

LEAST_VISIBLE = 0.3  # With less of an edge in view, it has no width and is not called unmarked.
MOST_WIDTH_ERROR = 0.22  # No width is given if the model expects it to be off by a larger share.
MARKED = 0.5  # The chance from which a crossing is called marked.

# What hides the ground

DEEP_SHADOW = 0.18  # Of a window's bright level, so that dark imagery is not all shadow.
LEAF_SHADE = 0.33  # Green that is this dark is the shaded side of a tree.
GREEN, ROUGH = 0.12, 0.022  # Leaves are at least this green, and rougher than a lawn.
