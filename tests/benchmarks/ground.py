"""Dense city imagery of any size, for timing."""

import os
from pathlib import Path

import mercantile
import numpy as np
import rasterio
from rasterio.transform import from_bounds
from rasterio.vrt import WarpedVRT

from sidewalkmapper.datasets.site_folder import open_site
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.geo.windows import WINDOW_M
from tests.support.town import CRS, encode, north_up, write_raster

DATA = Path(os.environ.get("SIDEWALKMAPPER_DATA", ""))
TOWN, TOWN_KM2, TOWN_CRS = DATA / "city", 23.0, "EPSG:32633"
PIXEL_M = 0.15
WEST, NORTH = WINDOW_M * 685, WINDOW_M * 9780


def site_folder(name):
    (folder,) = DATA.glob(f"sites/*/{name}")
    return folder


class Ground:
    """A dense real site, mirrored so that it repeats without a break, as JPEG GeoTIFF sheets."""

    def __init__(self, folder, period_m=840):
        self.sheet_px = round(period_m / PIXEL_M)
        site, self.folder = open_site(DATA / "sites/test/boston-public-garden"), folder
        middle, half = site.area.centroid, self.sheet_px // 2
        grid = Grid(
            site.crs,
            middle.x - half * PIXEL_M / 2,
            middle.y + half * PIXEL_M / 2,
            PIXEL_M,
            half,
            half,
        )
        sheet = np.pad(site.imagery.read(grid).rgb, ((0, half), (0, half), (0, 0)), "symmetric")
        jpeg = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90}
        write_raster(
            folder / "sheet.tif",
            sheet.transpose(2, 0, 1),
            crs=CRS,
            transform=north_up(WEST, NORTH, PIXEL_M),
            **jpeg,
        )

    def mosaic(self, km2):
        size = round(km2**0.5 * 1000 / PIXEL_M)
        square = f'xSize="{self.sheet_px}" ySize="{self.sheet_px}"'
        bands = "".join(
            f'<VRTRasterBand dataType="Byte" band="{band}">'
            + "".join(
                f"<SimpleSource><SourceFilename>{self.folder}/sheet.tif</SourceFilename><SourceBand>{band}</SourceBand>"
                f'<SrcRect xOff="0" yOff="0" {square}/><DstRect xOff="{x}" yOff="{y}" {square}/></SimpleSource>'
                for x in range(0, size, self.sheet_px)
                for y in range(0, size, self.sheet_px)
            )
            + "</VRTRasterBand>"
            for band in (1, 2, 3)
        )
        place = (
            f"<SRS>{CRS}</SRS><GeoTransform>{WEST},{PIXEL_M},0,{NORTH},0,-{PIXEL_M}</GeoTransform>"
        )
        path = self.folder / f"{km2}.vrt"
        path.write_text(
            f'<VRTDataset rasterXSize="{size}" rasterYSize="{size}">{place}{bands}</VRTDataset>'
        )
        return path

    def tiles(self, bbox):
        """Made beforehand, so that serving them takes none of the processor."""
        tiles = {}
        with rasterio.open(self.mosaic(2)) as source:
            for x, y, z in mercantile.tiles(*np.add(bbox, [-0.001, -0.001, 0.001, 0.001]), 19):
                frame = {
                    "crs": "EPSG:3857",
                    "transform": from_bounds(*mercantile.xy_bounds(x, y, z), 256, 256),
                }
                with WarpedVRT(
                    source,
                    width=256,
                    height=256,
                    resampling=rasterio.enums.Resampling.bilinear,
                    **frame,
                ) as tile:
                    tiles[z, x, y] = encode(tile.read().transpose(1, 2, 0), "JPEG")
        return tiles
