"""Sets up who traces a run's windows: threads here, or a cluster."""

from contextlib import AbstractContextManager

from sidewalkmapper.imagery.opening import Ground, ImageryRequest
from sidewalkmapper.policy.model_file import ModelFile
from sidewalkmapper.tracing.hints import Hints
from sidewalkmapper.tracing.rollout_settings import RolloutSettings
from sidewalkmapper.tracing.tracer import load_tracer
from sidewalkmapper.tracing.window_job import WindowJob
from sidewalkmapper.tracing.workers import Workers, threads


def hire(
    request: ImageryRequest,
    ground: Ground,
    model: ModelFile,
    settings: RolloutSettings,
    hints: Hints,
    device: str,
    count: int | None,
    scheduler: str | None,
) -> AbstractContextManager[Workers]:
    if not scheduler:
        tracer = load_tracer(model.path, settings, device)
        return threads(WindowJob(ground.imagery, tracer, hints), count)
    from sidewalkmapper.tracing.cluster import Order, cluster

    imagery = request.from_anywhere(), ground.area_lonlat, ground.imagery.fingerprint
    return cluster(scheduler, Order(*imagery, model.path.read_bytes(), settings, device, hints))
