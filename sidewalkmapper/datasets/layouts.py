"""Finds the sites in a folder, whichever layout it has."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from sidewalkmapper.datasets import authors, pathwaybench, site_folder
from sidewalkmapper.datasets.site import Site
from sidewalkmapper.errors import SidewalkMapperError

SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
Opener = Callable[[], Site | None]


def find_sites(folder: Path) -> dict[str, list[Opener]]:
    """By split, where "" is no split: a call for each site, which gives None if unusable."""
    if not folder.is_dir():
        raise SidewalkMapperError(f"There is no folder {folder}. Check the path.")
    found: dict[str, list[Opener]] = defaultdict(list)
    if (folder / "pairs").is_dir():
        for split, pair in authors.list_pairs(folder):
            found[split].append(partial(authors.open_pair, pair))
        return found
    files = sorted(file for file in folder.rglob("*") if not file.name.startswith("."))
    sites = {file.parent for file in files if file.name in (site_folder.IMAGE, site_folder.TRUTH)}
    for site in sorted(sites):
        found[_split(site, folder)].append(partial(site_folder.open_site, site))
    by_name = {(_split(file, folder), file.name): file for file in files}
    for aerial in (file for file in files if file.name.endswith(pathwaybench.AERIAL)):
        split = _split(aerial, folder)
        sample = pathwaybench.Sample.beside(aerial, lambda name: by_name.get((split, name)))  # noqa: B023
        found[split].append(partial(pathwaybench.open_sample, sample))
    if not found:
        raise SidewalkMapperError(
            f"{folder} holds no labelled imagery. A dataset is folders with image.tif and "
            "truth.gpkg, PathwayBench's ID_aerial.png samples, or a pairs folder."
        )
    return found


def open_splits(folder: Path, wanted: Collection[str]) -> dict[str, list[Site]]:
    """For training, which has no closing report, so what is left out goes to the log."""
    found = find_sites(folder)
    opened = {split: [opener() for opener in found[split]] for split in wanted}
    everything = [site for sites in opened.values() for site in sites]
    notes = [f"{site.name}: {note}" for site in everything if site for note in site.notes]
    if skipped := sum(site is None for site in everything):
        notes.append(
            f"skipped {skipped} sample(s) with no labels, or a graph that does not fit its mask."
        )
    for note in notes:
        logging.getLogger("sidewalkmapper").warning("Note: %s", note)
    return {split: [site for site in sites if site] for split, sites in opened.items()}


def _split(path: Path, root: Path) -> str:
    names = [part.lower() for part in path.relative_to(root).parts]
    return next((SPLITS[name] for name in names if name in SPLITS), "")
