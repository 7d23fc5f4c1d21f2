"""Chooses an output's format, and checks it before any work. The writers load only when used."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import atomic, check_output
from sidewalkmapper.imagery.grid import LONLAT, parse_crs

if TYPE_CHECKING:
    from sidewalkmapper.export.layers import Map

WRITERS = {"gpkg": "geopackage", "geojson": "geojson"}
SUFFIXES = {".gpkg": "gpkg", ".geojson": "geojson", ".json": "geojson"}


@dataclass(frozen=True)
class Output:
    path: Path
    format: str
    crs: str | None

    @classmethod
    def checked(
        cls,
        path: Path,
        format: str | None,
        crs: str | None,
        overwrite: bool,
        inputs: Iterable[object] = (),
    ) -> "Output":
        check_output(path, overwrite, inputs)
        chosen = format.lower() if format else SUFFIXES.get(path.suffix.lower())
        if chosen not in WRITERS:
            raise SidewalkMapperError(
                f"The format of {path.name} is not known. End its name in "
                f"{', '.join(SUFFIXES)}, or pass --format {'|'.join(WRITERS)}."
            )
        crs = parse_crs(crs, "--crs") if crs else None
        if chosen == "geojson" and crs not in (None, LONLAT, "OGC:CRS84"):
            raise SidewalkMapperError(
                "GeoJSON is always in longitude and latitude. Leave out --crs, or write a .gpkg."
            )
        _check_not_in_use(path)
        return cls(path, chosen, crs)

    def write(self, result: "Map") -> None:
        _check_not_in_use(self.path)
        writer = import_module(f"sidewalkmapper.export.{WRITERS[self.format]}")
        with atomic(self.path) as draft:
            writer.write(result, draft, self.path, self.crs or result.crs)


def check_picture(path: Path, overwrite: bool, inputs: Iterable[object] = ()) -> None:
    check_output(path, overwrite, inputs)
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise SidewalkMapperError(f"{path.name} is not a picture's name. End it in .png or .jpg.")


def _check_not_in_use(path: Path) -> None:
    """SQLite keeps this log beside a GeoPackage in use, and would replay it on ours."""
    log = Path(f"{path}-wal")
    if log.exists() and log.stat().st_size:
        raise SidewalkMapperError(
            f"{path} is being edited in another program. Close it there first."
        )
