"""Writes files so that a crash never leaves half of one, and nothing is replaced by surprise."""

import mimetypes
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sidewalkmapper.errors import SidewalkMapperError

# An input may name its layer after this, as in QGIS.
LAYER_MARK = "|layername="


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a draft with the same name, which replaces `path` if the block ends well."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)


def check_output(path: Path, overwrite: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if path.is_dir():
        raise SidewalkMapperError(f"{path} is a folder. Give the output a file name.")
    if path.exists():
        files = [str(one).partition(LAYER_MARK)[0] for one in inputs if one]
        if any(_is_read_from(path, Path(file)) for file in files if os.path.exists(file)):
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
    """A picture in a folder of sheets is one of the sheets."""
    is_picture = (mimetypes.guess_type(path)[0] or "").startswith("image/")
    return path.samefile(source) or (is_picture and path.parent.samefile(source))
