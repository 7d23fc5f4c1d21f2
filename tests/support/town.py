"""A synthetic neighbourhood placed in Boston, in any form that users bring."""

import io
import subprocess
import sys
from functools import cache, partial

import geopandas
import mercantile
import numpy as np
import rasterio
import shapely
from PIL import Image
from pyproj import Transformer
from rasterio.transform import from_bounds, from_origin
from rasterio.warp import Resampling, reproject, transform_bounds

from sidewalkmapper import infer
from sidewalkmapper.datasets.synthetic import synthetic_scene
from sidewalkmapper.evaluation.overlap import near
from sidewalkmapper.formats.reading import read_layer
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import FOOTWAY, KINDS
from sidewalkmapper.network.network import Network, line_ends

CRS = "EPSG:32619"
SIZE_M = 160
AWKWARD = "O'Neil \"</script><b>&amp; $(x) 道 шлях"
# The small model takes a fifth of the time, and what comes before and after it is the same.
quick_infer = partial(infer, quality="fast")
QUICK = ("--quality", "fast")


class Town:
    def __init__(self, folder, seed=0, west=329_500.0, north=4_691_300.0):
        self.folder, self.scene = folder, synthetic_scene(seed, SIZE_M, plain=True)
        self.grid = Grid(CRS, west, north, 0.25, SIZE_M * 4, SIZE_M * 4)
        self.bands = self.scene.rgb.transpose(2, 0, 1)
        self.rgba = np.concatenate([self.bands, np.full_like(self.bands[:1], 255)]).copy("C")
        self.truth = self.scene.paths.moved(self.grid.to_world(self.scene.paths.xy))
        self.bbox = transform_bounds(CRS, "EPSG:4326", *self.grid.bounds)
        self._pictured = cache(self._picture)
        self.image = self.save(folder / "image.tif")
        write_lines(folder / "truth.gpkg", self.truth, layer="paths")
        half = self.grid.box.buffer(-3, join_style="mitre")
        write_shapes(folder / "truth.gpkg", [half], layer="cells")

    def save(self, path, bands=None, **profile):
        profile = {"crs": CRS, "transform": self.grid.transform} | profile
        return write_raster(path, self.bands if bands is None else bands, **profile)

    def warp(self, crs, transform, width, height):
        """RGBA, made by GDAL and not by the code under test."""
        target = np.zeros((4, height, width), np.uint8)
        reproject(
            self.rgba, target, self.grid.transform, src_crs=CRS, dst_transform=transform,
            dst_crs=crs, resampling=Resampling.cubic,
        )  # fmt: skip
        return target

    def save_in(self, path, crs, size_px=900, **profile):
        transform = from_bounds(*transform_bounds(CRS, crs, *self.grid.bounds), size_px, size_px)
        bands = self.warp(crs, transform, size_px, size_px)
        return write_raster(
            path, bands, crs=crs, transform=transform, alpha="yes", photometric="rgb", **profile
        )

    def picture(self, crs, bounds, size_px=256, kind="PNG"):
        """An encoded picture of a box, or None if the town is not in it."""
        return self._pictured(str(crs), tuple(bounds), size_px, kind)

    def _picture(self, crs, bounds, size_px, kind):
        rgba = self.warp(crs, from_bounds(*bounds, size_px, size_px), size_px, size_px)
        return encode(rgba.transpose(1, 2, 0), kind) if rgba[3].any() else None

    def tile(self, z, x, y, size_px=256, kind="PNG"):
        return self.picture("EPSG:3857", mercantile.xy_bounds(x, y, z), size_px, kind)

    def lonlat(self, x_m, y_m):
        """Of a place measured right and down from the top left corner."""
        to_lonlat = Transformer.from_crs(CRS, "EPSG:4326", always_xy=True)
        return to_lonlat.transform(self.grid.west + x_m, self.grid.north - y_m)


def encode(pixels, kind="PNG"):
    buffer, image = io.BytesIO(), Image.fromarray(pixels)
    (image.convert("RGB") if kind == "JPEG" else image).save(
        buffer, kind, quality=92, compress_level=1
    )
    return buffer.getvalue()


def write_raster(path, bands, driver="GTiff", **profile):
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", driver, width, height, count, dtype=bands.dtype, **profile
    ) as dataset:
        dataset.write(bands)
    return path


def north_up(west, north, pixel=0.25):
    return from_origin(west, north, pixel, pixel)


def write_shapes(path, shapes, crs=CRS, to_crs=None, layer=None, **columns):
    frame = geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=crs)
    (frame.to_crs(to_crs) if to_crs else frame).to_file(path, layer=layer)
    return path


def write_lines(path, graph, **options):
    chains = graph.chains(by="kind")
    kinds = np.array(KINDS)[graph["kind"][chains.first_segments]]
    return write_shapes(path, graph.chain_lines(chains), kind=kinds, **options)


def read_network(path, crs=CRS):
    return read_layer(path, "LineString").graph(crs)


def lines(*paths, **columns):
    plain = {"kind": FOOTWAY, "confidence": 1.0}
    return Graph.from_lines([shapely.LineString(path) for path in paths], **plain | columns)


def f1(one, other):
    precision, recall = (
        pieces.lengths_m @ matched / max(pieces.length_m, 1e-9)
        for pieces, matched, _ in (near(one, other), near(other, one))
    )
    return 2 * precision * recall / max(precision + recall, 1e-9)


def shift_m(one, other):
    """The translation that best explains the gaps between two networks."""
    pieces = one.densified(1.0)
    middles = pieces.ends.mean(axis=1)
    links = shapely.shortest_line(shapely.points(middles), shapely.multilinestrings(other.lines))
    gaps = shapely.get_coordinates(links)[1::2] - middles
    normals = np.diff(pieces.ends, axis=1)[:, 0, ::-1] * [1, -1] / pieces.lengths_m[:, None]
    close = np.hypot(*gaps.T) < 2
    return np.hypot(*np.linalg.lstsq(normals[close], (gaps * normals).sum(axis=1)[close])[0])


def assert_same(network, clean):
    assert f1(network, clean) >= 0.9
    assert shift_m(network, clean) <= 0.3


def table(*paths, **fields):
    shapes = [shapely.LineString(path) for path in paths]
    return geopandas.GeoDataFrame(fields, range(len(shapes)), geometry=shapes, crs=CRS)


def network_of(*paths, **fields):
    return Network(table(*paths, **{"kind": "footway", "confidence": 1.0} | fields))


def assert_sound(network):
    """Its ids, ends, degrees and components agree with its lines."""
    edges, nodes = network.edges, network.layers["nodes"].set_index("id")
    assert edges.id.is_unique
    assert nodes.index.is_unique
    assert not nodes.geometry.duplicated().any()
    ends = edges[["u", "v"]].to_numpy(int)
    places = nodes.loc[ends.ravel()].get_coordinates()
    assert np.array_equal(places, line_ends(network.lines)[..., :2].reshape(-1, 2))
    assert np.array_equal(nodes.degree, np.bincount(ends.ravel())[nodes.index])
    piece = Graph.of(np.zeros((ends.max() + 1, 2)), ends).component[ends[:, 0]]
    assert len(set(zip(piece, edges.component, strict=True))) == len(set(piece))
    assert len(set(piece)) == edges.component.nunique()


def loops(network):
    return len(network.edges) - len(network.layers["nodes"]) + network.edges.component.max()


def command(*words):
    return [sys.executable, "-m", "sidewalkmapper", *map(str, words)]


def run_cli(*words, **options):
    return subprocess.run(command(*words), capture_output=True, text=True, timeout=600, **options)
