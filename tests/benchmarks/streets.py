"""How often `streets` says of a street side what the labels say.

python -m tests.benchmarks.streets
"""

import os
import tempfile
from pathlib import Path

import geopandas
import numpy as np
import shapely

from sidewalkmapper import infer

REACH_M, VERGE_M = 20, 8


def rays(street, sign, length_m):
    """At right angles to the street, which is not how the layer is made."""
    along_m = np.linspace(0.15, 0.85, 15) * street.length
    here, ahead = (
        shapely.get_coordinates(shapely.line_interpolate_point(street, along_m + step_m))
        for step_m in (0, 0.1)
    )
    outward = (ahead - here)[:, ::-1] * [-1, 1] * sign * 10
    return shapely.linestrings(np.stack([here, here + outward * length_m], axis=1))


def agreement(site, folder):
    """A side has a sidewalk if half of it does. One that is "not seen" counts as wrong."""
    out = infer(site / "image.tif", folder / f"{site.name}.gpkg", roads=site / "roads.gpkg").path
    truth, area = (geopandas.read_file(site / "truth.gpkg", layer=n) for n in ("paths", "area"))
    sidewalks, area, verdicts = truth[truth.kind == "sidewalk"].union_all(), area.union_all(), []
    for street in geopandas.read_file(out, layer="streets").to_dict("records"):
        for side, sign in (("left", 1), ("right", -1)):
            line = street["geometry"]
            theirs = shapely.intersects(rays(line, sign, REACH_M), sidewalks).mean() >= 0.5
            # The labels say nothing of a roadside that is off the site.
            if theirs or shapely.within(rays(line, sign, VERGE_M), area).mean() >= 0.5:
                ours = street[side] == "present" or (street[f"{side}_share"] or 0) >= 0.5
                is_unseen = street[side] == "not seen"
                verdicts.append((ours == theirs and not is_unseen, is_unseen, theirs))
    agree, unseen, labelled = np.mean(verdicts, axis=0)
    return {"sides": len(verdicts), "agree": agree, "not seen": unseen, "labelled": labelled}


def main():
    sites = Path(os.environ["SIDEWALKMAPPER_DATA"]) / "sites"
    print("| Site | Sides | Agree | Not seen | Have one, by the labels |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for site in sorted([*sites.glob("test/*"), *sites.glob("val/*")]):
            sides, *shares = agreement(site, Path(folder)).values()
            print(f"| {site.name} | {sides} | {' | '.join(f'{one:.0%}' for one in shares)} |")


if __name__ == "__main__":
    main()
