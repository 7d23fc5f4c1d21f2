# ruff: noqa: E501
import time
from dataclasses import replace

import numpy as np
import pyogrio
import pytest
import shapely
from typer.testing import CliRunner

from sidewalkmapper import SidewalkMapperError, infer, view
from sidewalkmapper.cli.main import app
from sidewalkmapper.geo.where import Where
from sidewalkmapper.imagery import catalogue
from tests.support.server import Reply
from tests.support.services import (
    Photo,
    arcgis_error,
    arcgis_export,
    arcgis_tiles,
    error_in,
    look,
    point_sources_at,
    wms,
    wmts,
    xyz,
)
from tests.support.town import f1, read_network

REST = "arcgis/rest/services"
# What each service is published as taking. None of it has been tried live.
SERVICES = {
    "massachusetts": arcgis_tiles(f"tiles.arcgis.com/tiles/hGdibHYSPO59RG1h/{REST}/Massachusetts_Aerial_Imagery_2025/MapServer", 20),
    "new-york-city": arcgis_tiles(f"tiles.arcgis.com/tiles/yG5s3afENB5iO9fj/{REST}/NYC_Orthos_2024/MapServer", 20),
    "washington-dc": arcgis_export("imagery.dcgis.dc.gov/dcgis/rest/services/Ortho/Ortho_2025/ImageServer", bandids="0,1,2"),
    "connecticut": arcgis_tiles("cteco.uconn.edu/ctraster/rest/services/images/Ortho_2023_tiled/ImageServer", 20),
    "vermont": xyz(f"maps.vcgi.vermont.gov/{REST}/EGC_services/IMG_VCGI_CLR_WM_CACHE/ImageServer/WMTS/tile/1.0.0/EGC_services_IMG_VCGI_CLR_WM_CACHE/default/default028mm/{{z}}/{{y}}/{{x}}", 20),
    "north-carolina": arcgis_tiles("services.nconemap.gov/secure/rest/services/Imagery/Orthoimagery_Latest_cached/ImageServer", 20),
    "indiana": arcgis_export(f"di-ingov.img.arcgis.com/{REST}/DynamicWebMercator/Indiana_Current_Imagery/ImageServer"),
    "kentucky": arcgis_tiles(f"kygisserver.ky.gov/{REST}/WGS84WM_Services/Ky_Imagery_Phase3_3IN_WGS84WM/MapServer", 20),
    "missouri": arcgis_export(f"stateimagery.msdis.missouri.edu/{REST}/Missouri_6inch_Statewide_2023_2024_Dynamic/ImageServer"),
    "new-jersey": wms("img.nj.gov/imagerywms/Natural2020", "Natural2020", "1.1.1"),
    "new-york-state": wms("orthos.its.ny.gov/arcgis/services/wms/Latest/MapServer/WmsServer", "0,1,2,3"),
    "pennsylvania": arcgis_export(f"apps.pasda.psu.edu/{REST}/PEMAImagery2021_2023/MapServer", layers="show:3"),
    "maryland": arcgis_export("mdgeodata.md.gov/imagery/rest/services/SixInch/SixInchImagery/ImageServer"),
    "virginia": arcgis_tiles(f"vginmaps.vdem.virginia.gov/{REST}/VBMP_Imagery/MostRecentImagery_WGS/MapServer", 19),
    "ohio": arcgis_tiles("maps.ohio.gov/image/rest/services/osip_most_current_cache/MapServer", 22),
    "cook-county": arcgis_export("gis.cookcountyil.gov/imagery/rest/services/CookOrtho2025/ImageServer"),
    "king-county": xyz(f"gismaps.kingcounty.gov/{REST}/BaseMaps/KingCo_Aerial_2025/MapServer/WMTS/tile/1.0.0/BaseMaps_KingCo_Aerial_2025/default/default028mm/{{z}}/{{y}}/{{x}}", 20),
    "portland": arcgis_tiles(f"www.portlandmaps.com/{REST}/Public/Aerial_Photos_Multi_Year/MapServer", 21),
    "san-francisco": xyz("tile.sf.gov/api/tiles/p2025_rgb8cm/{z}/{x}/{y}", 20),
    "naip": arcgis_export("apps.geo.fpac.usda.gov/geo-imagery/rest/services/naip/conus_naip/ImageServer"),
    "naip-usgs": arcgis_export(f"imagery.nationalmap.gov/{REST}/USGSNAIPImagery/ImageServer"),
    "toronto": arcgis_tiles(f"gis.toronto.ca/{REST}/basemap/cot_ortho/MapServer", 20),
    "france": xyz("data.geopf.fr/tms/1.0.0/ORTHOIMAGERY.ORTHOPHOTOS/{z}/{x}/{y}.jpeg", 19),
    "spain": xyz("tms-pnoa-ma.idee.es/1.0.0/pnoa-ma/{z}/{x}/{-y}.jpeg", 20),
    "portugal": wms("cartografia.dgterritorio.gov.pt/wms/ortos2025", "Ortos2025-RGB"),
    "netherlands": wmts("service.pdok.nl/hwh/luchtfotorgb/wmts/v1_0", "Actueel_orthoHR", "OGC:1.0:GoogleMapsCompatible", 21, "JPEG"),
    "flanders": wmts("geo.api.vlaanderen.be/OMWRGBMRVL/wmts", "omwrgbmrvl", "GoogleMapsVL", 21, "PNG"),
    "luxembourg": xyz("wmts1.geoportail.lu/opendata/wmts/ortho_latest/GLOBAL_WEBMERCATOR_4_V3/{z}/{x}/{y}.jpeg", 20),
    "switzerland": wms("wms.geo.admin.ch", "ch.swisstopo.swissimage", styles=("", "default")),
    "austria": xyz("mapsneu.wien.gv.at/basemap/bmaporthofoto30cm/normal/google3857/{z}/{y}/{x}.jpeg", 20),
    "czechia": wms("ags.cuzk.gov.cz/arcgis1/services/ORTOFOTO/MapServer/WMSServer", "0"),
    "estonia": wms("kaart.maaamet.ee/wms/alus-geo", "of10000"),
    "baden-wuerttemberg": wms("owsproxy.lgl-bw.de/owsproxy/ows/WMS_LGL-BW_ATKIS_DOP_20_C", "IMAGES_DOP_20_RGB"),
    "bavaria": wms("geoservices.bayern.de/od/wms/dop/v1/dop20", "by_dop20c"),
    "berlin-brandenburg": wms("isk.geobasis-bb.de/mapproxy/dop20c/service/wms", "bebb_dop20c", kind="PNG"),
    "hamburg": wms("geodienste.hamburg.de/wms_dop_zeitreihe_unbelaubt", "dop_zeitreihe_unbelaubt"),
    "hesse": wms("www.gds-srv.hessen.de/cgi-bin/lika-services/ogc-free-images.ows", "he_dop20_rgb", styles=("", "default")),
    "lower-saxony": wms("opendata.lgln.niedersachsen.de/doorman/noauth/dop_wms", "ni_dop20"),
    "mecklenburg-vorpommern": wms("www.geodaten-mv.de/dienste/adv_dop", "mv_dop"),
    "north-rhine-westphalia": wms("www.wms.nrw.de/geobasis/wms_nw_dop", "nw_dop_rgb", styles=("", "default")),
    "rhineland-palatinate": wms("geo4.service24.rlp.de/wms/rp_dop20.fcgi", "rp_dop20"),
    "saarland": wms("geoportal.saarland.de/freewms/truedop", "sl_dop20_rgb", kind="PNG"),
    "saxony": wms("geodienste.sachsen.de/wms_geosn_dop-rgb/guest", "sn_dop_020"),
    "saxony-anhalt": wms("www.geodatenportal.sachsen-anhalt.de/wss/service/ST_LVermGeo_DOP_WMS_OpenData/guest", "lsa_lvermgeo_dop20_2"),
    "schleswig-holstein": wms("dienste.gdi-sh.de/WMS_SH_DOP20col_OpenGBD", "sh_dop20_rgb"),
    "thuringia": wms("www.geoproxy.geoportal-th.de/geoproxy/services/DOP", "th_dop"),
    "new-south-wales": arcgis_tiles(f"maps.six.nsw.gov.au/{REST}/public/NSW_Imagery/MapServer", 21),
    "new-zealand": xyz("basemaps.linz.govt.nz/v1/tiles/aerial/WebMercatorQuad/{z}/{x}/{y}.webp", 21, "WEBP", api="k"),
}  # fmt: skip
KERKRADE, BOSTON, CHICAGO = (6.0625, 50.8658), (-71.07, 42.355), (-87.63, 41.88)


@pytest.fixture
def sources(server, monkeypatch):
    monkeypatch.setenv("LINZ_API_KEY", "k")
    return point_sources_at(server, monkeypatch)


def serve(server, photos):
    """Each named source shows its photo. All others are 404."""
    server.answer = lambda request: next(
        filter(None, (SERVICES[name](photo, request) for name, photo in photos.items())), None
    )


def box_at(lon, lat):
    return lon - 0.004, lat - 0.003, lon + 0.004, lat + 0.003


def listed(*words):
    done = CliRunner().invoke(app, ["sources", *words])
    return done, [line.split("  ")[0] for line in done.stdout.splitlines()[1:]]


@pytest.mark.parametrize("name", catalogue.built_in_sources())
def test_each_source_is_traced_from_a_service_that_is_strict(server, sources, town, trace, name):
    source = sources[name]
    photo = Photo(town.scene.rgb[:320, :320], *source.town)
    serve(server, {name: photo})
    trace(bbox=photo.bbox, source=None if source.automatic else name)
    truth = town.scene.paths.moved(town.scene.paths.xy * [1, -1]).clipped(photo.grid.box)
    assert f1(read_network(trace.result.path, photo.grid.crs), truth) > 0.8
    metadata = pyogrio.read_info(trace.result.path, "edges")["layer_metadata"]
    assert (metadata["imagery"], metadata["attribution"]) == (name, source.credit)


@pytest.mark.parametrize(
    ("place", "name"),
    [
        ((-95.94, 41.257), "naip"), (CHICAGO, "naip"), ((-75.165, 39.952), "naip"),
        ((-77.094, 38.984), "naip-usgs"), ((-79.383, 43.653), "toronto"),
        ((11.576, 48.137), "bavaria"), ((9.175, 47.663), "baden-wuerttemberg"),
        (KERKRADE, "netherlands"), ((14.42, 50.087), "czechia"), ((-9.139, 38.712), "portugal"),
        (BOSTON, "massachusetts"), ((-74.01, 40.705), "new-york-city"),
        ((-77.03, 38.9), "washington-dc"), ((-71.41, 41.82), "naip"),
        ((-122.34, 47.61), "naip-usgs"), ((-104.99, 39.74), "naip-usgs"),
        ((-94.58, 39.1), "missouri"), ((-94.63, 39.114), "naip"), ((-83.05, 42.335), "naip"),
        ((2.35, 48.86), "france"), ((6.13, 49.61), "luxembourg"), ((6.145, 46.2), "switzerland"),
        ((7.745, 48.585), "france"), ((7.812, 48.573), "baden-wuerttemberg"),
        ((6.08, 50.775), "north-rhine-westphalia"), ((6.018, 50.771), "netherlands"),
        ((5.69, 50.85), "netherlands"), ((9.175, 47.646), "switzerland"),
        ((14.987, 51.153), "saxony"), ((2.18, 41.38), "spain"), ((13.4, 52.52), "berlin-brandenburg"),
    ],
)  # fmt: skip
def test_a_town_gets_the_open_source_of_its_own_side_of_the_border(place, name):
    done, names = listed("--bbox=" + ",".join(map(str, box_at(*place))))
    assert names[0] == name
    assert "by area" in done.stdout.splitlines()[1]


def test_the_list_is_in_the_order_tried_with_those_to_be_named_last():
    assert listed()[1] == list(SERVICES)
    assert listed("--bbox=-87.64,41.88,-87.63,41.89")[1] == ["naip", "naip-usgs", "cook-county"]
    assert listed("--bbox=-77.1,38.98,-77.09,38.99")[1] == ["naip-usgs", "maryland"]


def test_no_source_with_its_own_terms_or_a_key_is_chosen(server, sources, town):
    for source in sources.values():
        assert not (source.automatic and ("own terms" in source.licence or "$" in source.url))
    for place, message in (((24.75, 59.435), "--source estonia"), ((12.5, 41.9), "an XYZ")):
        with pytest.raises(SidewalkMapperError, match=message):
            look(town.grid, bbox=box_at(*place))
    assert not server.requests


def test_a_source_that_needs_a_key_says_where_it_goes(sources, town, monkeypatch):
    monkeypatch.delenv("LINZ_API_KEY")
    with pytest.raises(SidewalkMapperError, match="LINZ_API_KEY"):
        look(town.grid, bbox=box_at(172.635, -43.53), source="new-zealand")


@pytest.mark.parametrize("place", [(11.576, 48.137), (-9.139, 38.712), (2.35, 48.86), CHICAGO])
@pytest.mark.parametrize("order", [(1, 0, 3, 2), (0, 2, 1, 3)])
def test_a_misordered_box_is_corrected_though_it_takes_in_other_sources(place, order):
    with pytest.raises(SidewalkMapperError, match=f"use --bbox {place[0] - 0.004:.3f},"):
        Where([box_at(*place)[at] for at in order]).polygon_lonlat(catalogue.covered_share)


def test_naip_says_what_it_costs_and_what_is_finer(server, sources, town):
    photo = Photo(town.scene.rgb, *CHICAGO)
    serve(server, {"naip": photo, "cook-county": photo})
    notes = " ".join(look(photo.grid, bbox=photo.bbox)[0].notes)
    for said in ("0.60 m a pixel", "faint", "leaves", "--source cook-county"):
        assert said in notes
    assert all("fpac.usda.gov" in request.path for request in server.requests)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (None, "has no imagery here"),
        (arcgis_error(499, "Token Required"), 'answered "499 Token Required"'),
        (Reply(status=403), "refused access"),
    ],
)
def test_a_source_that_is_empty_or_retired_gives_way(server, sources, town, reply, cause):
    photo = Photo(town.scene.rgb, *KERKRADE)
    server.answer = lambda request: SERVICES["north-rhine-westphalia"](photo, request) or reply
    ground, patch = look(photo.grid, bbox=photo.bbox)
    assert error_in(patch, photo.rgb) < 5
    assert ground.imagery.attribution == sources["north-rhine-westphalia"].credit
    assert ground.notes[0].startswith(f"netherlands {cause}")
    assert ground.notes[0].endswith("north-rhine-westphalia was used.")
    with pytest.raises(SidewalkMapperError, match=f"netherlands {cause}.*--source"):
        look(photo.grid, bbox=photo.bbox, source="netherlands")


def test_with_every_source_dead_the_error_names_each(server, sources, town):
    with pytest.raises(SidewalkMapperError, match=r"massachusetts .*naip .*naip-usgs .*--source"):
        look(town.grid, bbox=town.bbox)


def test_a_box_across_a_border_gets_each_side_from_its_own_source(server, sources, town):
    rgb = town.scene.rgb
    dutch = Photo(rgb * (np.arange(640) < 320)[:, None], *KERKRADE)
    serve(server, {"netherlands": dutch, "north-rhine-westphalia": Photo(255 - rgb, *KERKRADE)})
    ground, (seen, valid) = look(dutch.grid, bbox=dutch.bbox)
    assert valid[8:-8, 8:-8].all()
    assert np.abs(seen.astype(int) - rgb)[8:-8, 8:310].mean() < 5
    assert np.abs(seen.astype(int) - (255 - rgb))[8:-8, 330:-8].mean() < 5
    assert ground.notes == ("Where netherlands has no imagery, north-rhine-westphalia was used.",)
    assert ground.imagery.attribution.count("https://") == 2


def test_view_shows_both_sides_of_a_border(server, sources, town, tmp_path):
    rgb = town.scene.rgb
    dutch = Photo(rgb * (np.arange(640) < 320)[:, None], *KERKRADE)
    serve(server, {"netherlands": dutch, "north-rhine-westphalia": Photo(rgb, *KERKRADE)})
    traced = infer(out=tmp_path / "a.gpkg", bbox=dutch.bbox, quality="fast")
    shown = view(traced.path, out=tmp_path / "a.png")
    assert shown.imagery == "netherlands and north-rhine-westphalia"


def test_a_source_that_covers_the_box_is_the_only_one_asked(server, sources, town):
    photo = Photo(town.scene.rgb, *BOSTON)
    serve(server, {"massachusetts": photo, "naip": photo})
    assert look(photo.grid, bbox=photo.bbox)[0].notes == ()
    assert all("Massachusetts" in request.path for request in server.requests)


def test_a_source_is_asked_no_faster_than_its_owner_allows(server, town, monkeypatch):
    assert catalogue.built_in_sources()["switzerland"].pause_s >= 3
    sources, times = point_sources_at(server, monkeypatch), []
    sources["massachusetts"] = replace(sources["massachusetts"], pause_s=0.1)
    photo = Photo(town.scene.rgb[:320, :320], *BOSTON)
    server.answer = lambda request: (
        times.append(time.monotonic()) or SERVICES["massachusetts"](photo, request)
    )
    began = time.monotonic()
    look(photo.grid, bbox=photo.bbox)
    assert len(times) >= 4
    assert all(at - began >= 0.1 * count for count, at in enumerate(sorted(times)))


def test_check_asks_each_source_for_one_tile(server, sources, town, cache, monkeypatch):
    monkeypatch.delenv("LINZ_API_KEY")
    photos = {
        name: Photo(town.scene.rgb[:160, :160], one.town[0] - 2e-4, one.town[1] + 2e-4)
        for name, one in sources.items()
    }
    assert all(one.outline.contains(shapely.Point(one.town)) for one in sources.values())
    serve(server, {name: photo for name, photo in photos.items() if name != "toronto"})
    working, faults = server.answer, {"usda": Reply(status=503), "dcgis": arcgis_error(499, "No")}
    server.answer = lambda request: (
        next((reply for host, reply in faults.items() if host in request.path), None)
        or working(request)
    )
    done, _ = listed("--check")
    results = dict(line.strip().split(None, 1) for line in done.stdout.splitlines()[1:])
    assert {name: said for name, said in results.items() if said != "works"} == {
        "washington-dc": 'answered "499 No"',
        "naip": "answered 503 Service Unavailable",
        "toronto": "has no imagery in a town that it should cover",
        "new-zealand": "not tried: it needs a key",
    }
    assert str(done.exception).startswith(f"3 of {len(sources)} sources")
    assert len(server.requests) == len(sources) - 1
    assert not list(cache.rglob("*"))
    assert listed("--check", "--bbox=2.35,48.86,2.36,48.87")[0].exit_code == 0
