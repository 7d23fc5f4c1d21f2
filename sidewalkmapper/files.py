"""Writes files so that a crash never leaves half of one, and nothing is replaced by surprise."""

import glob
import mimetypes
import os
import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sidewalkmapper.errors import SidewalkMapperError

# An input may name its layer after this, as in QGIS.
LAYER_MARK = "|layername="
URL_MARKS = re.compile("[;!]")


def layer_path(source: object) -> Path:
    return Path(str(source).partition(LAYER_MARK)[0])


@contextmanager
def atomic(path: Path, overwrite: bool = True, sidecars: Sequence[Path] = ()) -> Iterator[Path]:
    """Yields a draft with the same name, which becomes `path` if the block ends well."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield draft
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        try:
            if not overwrite:
                (path.mkdir if draft.is_dir() else path.touch)(exist_ok=False)
        except FileExistsError:
            raise SidewalkMapperError(
                f"{path} appeared during the run, and was left as it is. Run again with another "
                "name, or with --overwrite. Tracing and downloads are not done again."
            ) from None
        for sidecar in sidecars:
            sidecar.unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                draft.with_name(sidecar.name).replace(sidecar)
        if draft.is_dir() and path.exists():
            path.replace(Path(folder) / "replaced")
        draft.replace(path)


@contextmanager
def unparsed(path: Path) -> Iterator[Path]:
    """The same file for pyogrio, which takes a POSIX path for a URL and cuts it at ; and !."""
    path = path.absolute()
    if os.name == "nt" or not URL_MARKS.search(str(path)):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in {path, *path.parent.glob(glob.escape(path.stem) + ".*")}:
            (Path(folder) / URL_MARKS.sub("_", file.name)).symlink_to(file)
        yield Path(folder) / URL_MARKS.sub("_", path.name)


def check_output(
    path: Path, overwrite: bool, inputs: Iterable[object] = (), may_be_folder: bool = False
) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if path.is_dir() and not may_be_folder:
        raise SidewalkMapperError(f"{path} is a folder. Give the output a file name.")
    if path.exists():
        files = [layer_path(one) for one in inputs if one]
        if any(_is_read_from(path, file) for file in files if os.path.exists(file)):
            raise SidewalkMapperError(f"{path} is also an input. Choose another output name.")
        if not overwrite:
            raise SidewalkMapperError(f"{path} exists. Choose another name, or pass --overwrite.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise SidewalkMapperError(
            f"Cannot write in {path.parent}: {error.strerror}. Create it, or choose another folder."
        ) from None


def _is_read_from(path: Path, source: Path) -> bool:
    """A picture in a folder of sheets is one of them, unless it has no georeference, as ours."""
    is_picture = (mimetypes.guess_type(path)[0] or "").startswith("image/")
    if not (is_picture and source.resolve() in path.resolve().parents):
        return path.samefile(source)
    import rasterio

    with suppress(OSError), warnings.catch_warnings(action="ignore"), rasterio.open(path) as sheet:
        return not sheet.transform.is_identity
    return True
