"""`infer` on a very large area, with one traced window standing in for all of them.

python -m tests.benchmarks.replay [KM2]

Everything after the model is real: saving windows, stitching, pruning, review and writing.
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely

from sidewalkmapper import infer
from sidewalkmapper.cli.tuning import tune_process
from sidewalkmapper.geo.windows import WINDOW_M, plan_windows
from sidewalkmapper.tracing.window_job import WindowJob
from tests.benchmarks.ground import NORTH, WEST, Ground
from tests.support.town import CRS


def replaying(trace):
    """The imagery repeats with the windows, so a copy of an inner one fits anywhere."""
    first = {}

    def replay(job, window):
        if not first:
            around = shapely.box(WEST, NORTH - 3 * WINDOW_M, WEST + 3 * WINDOW_M, NORTH)
            inner = plan_windows(around, CRS, job.tracer.pixel_m)[4]
            first.update(corner=inner.core.bounds[:2], traced=trace(job, inner))
        graph = first["traced"].graph
        moved = graph.moved(graph.xy + np.subtract(window.core.bounds[:2], first["corner"]))
        return first["traced"]._replace(graph=moved)

    return replay


def main():
    tune_process()
    windows = round(float(sys.argv[1] if sys.argv[1:] else 1500) ** 0.5 * 1000 / WINDOW_M)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SIDEWALKMAPPER_CACHE"] = scratch
        ground = Ground(Path(scratch), WINDOW_M)
        image, began = ground.mosaic((windows * WINDOW_M / 1000) ** 2), time.monotonic()
        WindowJob.__call__ = replaying(WindowJob.__call__)
        result = infer(image, Path(scratch) / "out.gpkg", quality="fast", workers=1)
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(
            f"{result.area_km2:.0f} km², {sum(result.km.values()):,.0f} km of path in "
            f"{result.edges:,} edges: {time.monotonic() - began:.0f} s, {peak_gb:.2f} GB, "
            f"and a file of {result.path.stat().st_size / 1e9:.2f} GB."
        )


if __name__ == "__main__":
    main()
