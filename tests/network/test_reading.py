import json

import pytest
import shapely

from sidewalkmapper import SidewalkMapperError
from sidewalkmapper.formats.points import read_points
from sidewalkmapper.formats.reading import read_layer
from sidewalkmapper.network.kinds import CROSSING
from tests.support.town import CRS, write_shapes

LINE = shapely.LineString([(329_500, 4_691_300), (329_530, 4_691_340)])


def test_untidy_geojson_is_read_and_the_unusable_are_counted(tmp_path):
    features = [
        ({"highway": "footway", "footway": "crossing"}, "LineString", [[0, 0, 9], [1, 0, 9]]),
        ({"highway": ["path", "steps"]}, "LineString", [[1, 0], [0, 0]]),
        (
            {"footway": ["sidewalk", "link"]},
            "MultiLineString",
            [[[1, 0], [1, 1]], [[5, 5], [5, 7]]],
        ),
        ({}, "LineString", [[3, 3]]),
        ({}, None, None),
    ]
    collection = [
        {
            "type": "Feature",
            "properties": tags,
            "geometry": kind and {"type": kind, "coordinates": places},
        }
        for tags, kind, places in features
    ]
    path = tmp_path / "osm.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": collection}), "utf-8-sig")
    layer = read_layer(path, "LineString")
    graph = layer.graph(None)
    assert graph.lengths_m.tolist() == [1, 1, 2]
    assert graph["kind"][0] == CROSSING
    assert "left out 2 " in layer.notes[0]


def test_a_seed_list_with_only_its_header_is_empty(tmp_path):
    (tmp_path / "seeds.csv").write_text("lon,lat\n")
    assert read_points(tmp_path / "seeds.csv").features.empty


def test_polygons_where_lines_are_needed(tmp_path):
    with pytest.raises(SidewalkMapperError, match=r"holds polygons.*lines"):
        read_layer(write_shapes(tmp_path / "a.gpkg", [LINE.buffer(1)]), "LineString")


def test_several_layers_need_one_named(tmp_path):
    for name in ("north", "south"):
        path = write_shapes(tmp_path / "a.gpkg", [LINE], layer=name)
    with pytest.raises(SidewalkMapperError, match=r"north.*south.*layername=NAME"):
        read_layer(path, "LineString")
    assert read_layer(f"{path}|layername=south", "LineString").graph(CRS).length_m == 50


def test_projected_numbers_in_geojson_are_refused(tmp_path):
    (tmp_path / "a.geojson").write_text(shapely.to_geojson(LINE))
    with pytest.raises(SidewalkMapperError, match="do not fit its CRS"):
        read_layer(tmp_path / "a.geojson", "LineString").graph(CRS)


@pytest.mark.parametrize(
    "text",
    [
        "lon,lat\n-71.5,42.25\n",
        "\ufeffLatitude,name, Longitude \r\n42.25,Café,-71.5\r\n,,\r\n",
        "X;Y\n-71,5;42,25\n\n",
        "name,lon,lat\nGate\0,\N{MINUS SIGN}71.5,42.25\n",
        "lng\tlat\n-71.5\t42.25",
    ],
)
def test_seed_lists_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "seeds.CSV").write_text(text, "utf-8", newline="")
    assert shapely.get_coordinates(read_points(tmp_path / "seeds.CSV").shapes(None)).tolist() == [
        [-71.5, 42.25]
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [("-71.5,42.25\n", "columns lon and lat"), ("x,y\n329500,4691300\n", "'329500'")],
)
def test_ambiguous_seed_lists(tmp_path, text, message):
    (tmp_path / "seeds.csv").write_text(text)
    with pytest.raises(SidewalkMapperError, match=message):
        read_points(tmp_path / "seeds.csv")
