"""PathwayBench's archives: found under a data root, or downloaded, checked and unpacked.

Not with pooch, which logs a mirror's address in full and unpacks in place, so that a stopped run
leaves a cut-off file that it later trusts.
"""

import hashlib
import os
import tempfile
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from sidewalkmapper.cache import cache_part
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.web import Web

REPOSITORY = "TaskarCenterAtUW/PathwayBench"
BASE_URL = f"https://media.githubusercontent.com/media/{REPOSITORY}/d34dae6ff006825b6c597f171290ecc9428adfce/datasets"


class Archive(NamedTuple):
    size: int
    sha256: str


ARCHIVES = {
    "seattle": Archive(
        216839827, "fc881829a22dd6683031583d836b0c97c04978b12e516659994ad447912082c0"
    ),
    "dc": Archive(549731151, "c9275a14c50539cc94d3b0dba5800f15d071442ffc17d1e3884c0863a2d1ee33"),
    "portland": Archive(
        51677275, "01b32040f1439a768680306620609a4e1272f3b42ba5e654beac4d482905f49c"
    ),
}


def dataset_folder(dataset: str | Path, data_root: Path | None = None) -> Path:
    """A folder as it is, or the folder of a named dataset."""
    name = str(dataset).lower()
    if data_root and (data_root / dataset).is_dir():
        return data_root / dataset
    if Path(dataset).is_dir() or name not in ARCHIVES:
        return Path(dataset)
    unpacked = cache_part("datasets") / name
    if unpacked.is_dir():
        return unpacked
    advice = (
        f"Get datasets/{name}.zip from https://github.com/{REPOSITORY}, put it or its unpacked "
        f"folder {name} in a folder, and pass that folder as --data-root."
    )
    with tempfile.TemporaryDirectory(dir=unpacked.parent) as draft:
        archive = (data_root or Path(draft)) / f"{name}.zip"
        if not data_root:
            _download(name, archive, advice)
        if not archive.exists():
            raise SidewalkMapperError(f"{data_root} holds no {name} dataset. {advice}")
        with archive.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != ARCHIVES[name].sha256:
                raise SidewalkMapperError(
                    f"{archive.name} does not have the published SHA-256. {advice}"
                )
        with zipfile.ZipFile(archive) as contents:
            contents.extractall(Path(draft) / name)
        if not unpacked.exists():
            (Path(draft) / name).rename(unpacked)
    return unpacked


def _download(name: str, path: Path, advice: str) -> None:
    web = Web(f"The download of {name}.zip", advice)

    def save(response: Any) -> bool:
        with path.open("wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                if file.tell() > ARCHIVES[name].size:
                    raise web.rejected("is larger than the published archive")
        return True

    try:
        if not web.get(
            f"{os.environ.get('SIDEWALKMAPPER_DATASETS_URL', BASE_URL)}/{name}.zip", save
        ):
            raise web.rejected("found no such file")
    finally:
        web.close()
