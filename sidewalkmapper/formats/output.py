"""Chooses an output's format, and checks it before any work. The writers load only when used."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import atomic, check_output
from sidewalkmapper.formats.old_geopackage import OldGeoPackage
from sidewalkmapper.formats.schema import FORMAT, LAYERS
from sidewalkmapper.geo.grid import LONLAT, parse_crs

if TYPE_CHECKING:
    from sidewalkmapper.network.network import Network


class Format(NamedTuple):
    """`writer` is a module of this package. With no `crs`, the map's own is the default."""

    title: str
    writer: str
    suffixes: tuple[str, ...]
    crs: str | None = None
    takes_other_crs: bool = True


FORMATS = {
    "gpkg": Format("GeoPackage", "geopackage", (".gpkg",)),
    "geojson": Format("GeoJSON", "geojson", (".geojson", ".json"), LONLAT, False),
    "parquet": Format("GeoParquet", "geoparquet", (".parquet", ".geoparquet")),
    "osw": Format("OpenSidewalks", "opensidewalks", (".zip",), LONLAT, False),
    "osm": Format("OSM XML", "osm_xml", (".osm",), LONLAT, False),
    "graphml": Format("GraphML", "graphml", (".graphml",), LONLAT),
    "shp": Format("Shapefile", "esri", (".shp",)),
    "gdb": Format("File geodatabase", "esri", (".gdb",)),
    "csv": Format("CSV", "totals", (".csv",)),
}
# The first five are written. The others index the old shapes, and go with them.
SIDECARS = (".shx", ".dbf", ".prj", ".cpg", ".shp.xml", ".qix", ".sbn", ".sbx")
PICTURES, WEBPAGES = (".png", ".jpg", ".jpeg"), (".html", ".htm")


@dataclass(frozen=True)
class Output:
    path: Path
    format: Format
    crs: str | None
    overwrite: bool

    @classmethod
    def checked(
        cls,
        path: Path,
        format: str | None,
        crs: str | None,
        overwrite: bool,
        inputs: Iterable[object] = (),
        layers: Iterable[str] = ("review",),
    ) -> "Output":
        chosen = _choose_format(path, format)
        check_output(path, overwrite, inputs, may_be_folder=chosen is FORMATS["gdb"])
        if chosen.writer == "esri" and path.suffix.lower() not in chosen.suffixes:
            raise SidewalkMapperError(f"End the name of a {chosen.title} in {chosen.suffixes[0]}.")
        for sidecar in _sidecars(path, chosen):
            check_output(sidecar, overwrite, inputs)
        _check_only_ours(path)
        crs = parse_crs(crs, "--crs") if crs else chosen.crs
        if not chosen.takes_other_crs and crs not in (LONLAT, "OGC:CRS84"):
            raise SidewalkMapperError(
                f"{chosen.title} is always in longitude and latitude. "
                "Leave out --crs, or write a .gpkg."
            )
        _check_not_in_use(path)
        if chosen is FORMATS["gpkg"]:
            OldGeoPackage.at(path).check_spared(layers)
        return cls(path, chosen, crs, overwrite)

    def write(self, network: "Network") -> "Network":
        """Gives the network, with notes on what the format could not hold."""
        _check_not_in_use(self.path)
        _check_only_ours(self.path)
        network = network.with_metadata(format=str(FORMAT), metric_crs=network.crs)
        writer = import_module(f"sidewalkmapper.formats.{self.format.writer}")
        with atomic(self.path, self.overwrite, _sidecars(self.path, self.format)) as draft:
            notes = writer.write(network, draft, self.path, self.crs or network.crs)
        return network.with_notes(*notes or ())


def check_preview(path: Path, overwrite: bool, inputs: Iterable[object] = ()) -> None:
    check_output(path, overwrite, inputs)
    if path.suffix.lower() not in PICTURES + WEBPAGES:
        raise SidewalkMapperError(
            f"{path.name} is not a picture's name. End it in .png, .jpg or .html."
        )


def is_webpage(path: Path) -> bool:
    return path.suffix.lower() in WEBPAGES


def _choose_format(path: Path, name: str | None) -> Format:
    for key, format in FORMATS.items():
        names = key, *[format.writer] * (format.writer != "esri")
        if name.lower() in names if name else path.suffix.lower() in format.suffixes:
            return format
    if name:
        raise SidewalkMapperError(f"There is no format {name!r}. Use {', '.join(FORMATS)}.")
    suffixes = ", ".join(format.suffixes[0] for format in FORMATS.values())
    raise SidewalkMapperError(
        f"The format of {path.name} is not known. End its name in {suffixes}, "
        f"or pass --format {'|'.join(FORMATS)}."
    )


def _sidecars(path: Path, format: Format) -> list[Path]:
    return [path.with_suffix(suffix) for suffix in SIDECARS if format is FORMATS["shp"]]


def _check_only_ours(path: Path) -> None:
    """A geodatabase is a folder, and is replaced whole."""
    if path.is_dir():
        from sidewalkmapper.formats.reading import layer_names

        if theirs := sorted(layer_names(path).keys() - LAYERS.keys()):
            raise SidewalkMapperError(
                f"{path} holds {theirs[0]}, which is not ours and would be lost. "
                "Choose another output."
            )


def _check_not_in_use(path: Path) -> None:
    """SQLite keeps this log beside a GeoPackage in use, and would replay it on ours."""
    log = Path(f"{path}-wal")
    if log.exists() and log.stat().st_size:
        raise SidewalkMapperError(
            f"{path} is being edited in another program. Close it there first."
        )
