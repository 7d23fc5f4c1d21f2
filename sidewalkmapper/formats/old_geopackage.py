"""What is ours and what is the user's in a GeoPackage that is about to be replaced."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.schema import LAYERS

MARK = "Written by sidewalkmapper"
STYLES = "layer_styles"
ALWAYS_OURS = {"edges", "nodes", "nodata"}


@dataclass(frozen=True)
class OldGeoPackage:
    """Names are in lower case. Both sets are empty if there is no GeoPackage at `path`."""

    path: Path
    ours: frozenset[str] = frozenset()
    theirs: frozenset[str] = frozenset()

    @classmethod
    def at(cls, path: Path) -> "OldGeoPackage":
        if not path.exists():
            return cls(path)
        try:
            with closing(sqlite3.connect(path)) as database:

                def names(query: str, *values: str) -> frozenset[str]:
                    return frozenset(name.lower() for (name,) in database.execute(query, values))

                tables = names("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
                if "gpkg_contents" not in tables:
                    return cls(path)
                marked = names("SELECT table_name FROM gpkg_contents WHERE description = ?", MARK)
                ours = tables & (ALWAYS_OURS | (marked & {*LAYERS}))
                if STYLES in tables and not names(
                    f"SELECT '' FROM {STYLES} WHERE description IS NOT ?", MARK
                ):
                    ours |= {STYLES}
        except sqlite3.OperationalError as error:
            raise SidewalkMapperError(
                f"Cannot read {path}: {error}. Close it in other programs."
            ) from None
        except sqlite3.DatabaseError:
            return cls(path)
        internal = {name for name in tables if name.startswith(("gpkg_", "rtree_", "sqlite_"))}
        return cls(path, ours, tables - ours - internal)

    def check_spared(self, layers: Iterable[str]) -> None:
        for name in self.theirs.intersection(layers):
            raise SidewalkMapperError(
                f"{self.path} has a layer of yours named {name}, which ours would replace. "
                "Rename it, or choose another output."
            )

    def carry_over(self, draft: Path) -> None:
        """Copy the file if anything in it is the user's, and empty our layers in the copy."""
        if not self.theirs:
            return
        with closing(sqlite3.connect(self.path)) as old, closing(sqlite3.connect(draft)) as copy:
            old.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
            copy.executescript("".join(f"DELETE FROM {name};" for name in self.ours & {*LAYERS}))
