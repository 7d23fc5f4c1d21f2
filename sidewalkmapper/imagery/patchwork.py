"""Many pictures as one, without a seam."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from sidewalkmapper.geo.grid import LONLAT, Grid, project, project_outline
from sidewalkmapper.imagery.base import Imagery, Patch
from sidewalkmapper.imagery.filler import NARROWEST_M

# Sheets that should meet can lie about 10 cm apart.
SLIVER_DEG = 1e-6


class Patchwork(Imagery):
    """Each sheet fills what those before it leave blank."""

    def __init__(self, name: str, sheets: Sequence[Imagery]) -> None:
        self.name, self.sheets = name, sheets
        outlines = [sheet.outline_lonlat for sheet in sheets]
        self.index, self.outline_lonlat = shapely.STRtree(outlines), block_outline(outlines)
        self.fingerprint = " ".join(sheet.fingerprint for sheet in sheets)
        self.resolution_m = self.coarsest.resolution_m
        credits = dict.fromkeys(sheet.attribution for sheet in sheets)
        self.attribution = "; ".join(filter(None, credits))

    @property
    def coarsest(self) -> Imagery:
        return max(self.sheets, key=lambda sheet: sheet.resolution_m)

    def read(self, grid: Grid) -> Patch:
        whole = Patch.blank(grid.shape)
        for index in np.sort(self.index.query(project(grid.box, grid.crs, LONLAT))):
            sheet = self.sheets[index]
            # A collar is known by the nodata beside it, so some of that is read too.
            outline = project_outline(sheet.outline_lonlat, LONLAT, grid.crs)
            reach = outline.buffer(NARROWEST_M).intersection(grid.box)
            if not reach.area:
                continue
            part, where = grid.part(reach.bounds)
            if not whole.valid[where].all():
                rgb, valid = sheet.read(part)
                np.copyto(whole.rgb[where], rgb, where=(valid & ~whole.valid[where])[..., None])
                whole.valid[where] |= valid
        return whole

    def prefetch(self, grid: Grid) -> None:
        self.sheets[0].prefetch(grid)

    def close(self) -> None:
        for sheet in self.sheets:
            sheet.close()


def block_outline(outlines_lonlat: Sequence[Any]) -> Any:
    """It takes in any sheet that is missing from the inside, which is then reported as a hole."""
    joined = shapely.union_all(shapely.buffer(outlines_lonlat, SLIVER_DEG, join_style="mitre"))
    solid = shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(joined)))
    return shapely.union_all(solid).buffer(-SLIVER_DEG, join_style="mitre")
