"""A "latest" layer keeps its address when it is flown again."""

import os
import time

import numpy as np
import pytest
import shapely
from rasterio.warp import transform_bounds

from tests.support.services import Photo, error_in, look, xyz

PLACE = (-71.07, 42.355)


@pytest.fixture
def layer(server, town):
    class Layer:
        old, new = Photo(town.scene.rgb, *PLACE), Photo(255 - town.scene.rgb, *PLACE)
        shown = old

        def look(self, west_m=1, east_m=159):
            server.requests.clear()
            bounds = shapely.box(west_m, -159, east_m, -1).bounds
            grid, where = self.old.grid.part(bounds)
            bbox = transform_bounds(grid.crs, "EPSG:4326", *bounds)
            ground, patch = look(grid, bbox=bbox, source=server.url + "/{z}/{x}/{y}")
            errors = [error_in(patch, photo.rgb[where]) for photo in (self.old, self.new)]
            assert min(errors) < 4, "two flights are mixed"
            return ground, ["old", "new"][np.argmin(errors)]

    layer = Layer()
    server.answer = lambda request: xyz("{z}/{x}/{y}", 19, "PNG")(layer.shown, request)
    return layer


def age(cache, days):
    for file in cache.rglob("*"):
        os.utime(file, (file.stat().st_atime, file.stat().st_mtime - days * 86_400))


def test_an_equal_run_asks_nothing_and_gives_the_date_of_its_tiles(layer, server, cache):
    first, _ = layer.look()
    age(cache, 0.5)
    layer.shown = layer.new
    again, year = layer.look()
    assert (year, server.requests, first.notes) == ("old", [], ())
    assert (
        time.strftime("cache of %Y-%m-%d", time.localtime(time.time() - 43_200)) in again.notes[0]
    )
    assert again.imagery.fingerprint == first.imagery.fingerprint


def test_next_years_run_has_next_years_pixels_and_resumes_no_old_window(layer, server, cache):
    first, _ = layer.look()
    age(cache, 31)
    layer.shown = layer.new
    again, year = layer.look()
    assert year == "new"
    assert again.imagery.fingerprint != first.imagery.fingerprint


@pytest.mark.parametrize("spans", [[(1, 159)], [(120, 159), (1, 159)]])
def test_new_tiles_never_join_those_of_an_older_flight(layer, spans):
    layer.look(1, 40)
    layer.shown = layer.new
    runs = [layer.look(*span) for span in spans]
    assert {year for _, year in runs} == {"new"}
    assert "has changed since" in runs[0][0].notes[0]


def test_an_unchanged_layer_keeps_its_tiles(layer, server):
    layer.look(1, 100)
    before = {request.path for request in server.requests}
    assert layer.look()[0].notes == ()
    assert 0 < len(before & {request.path for request in server.requests}) <= 4 < len(before)
