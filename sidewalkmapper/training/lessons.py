"""Draws each step's lesson. For a GPU, every spare core draws ahead."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from torch.utils.data import DataLoader, Dataset

from sidewalkmapper.training.objective import Objective
from sidewalkmapper.training.team import Team

SPARED_CORES = 2


@dataclass
class _Lessons(Dataset):
    objective: Objective
    count: int
    seed: list[int]

    def __getitem__(self, step: int) -> tuple[Any, np.random.Generator]:
        # Each step has its own generator, so nothing random has to be saved.
        rng = np.random.default_rng([*self.seed, step])
        return self.objective.lesson(self.count, rng), rng


def lessons(
    objective: Objective, steps: range, seed: list[int], team: Team
) -> Iterator[tuple[Any, np.random.Generator]]:
    """Each lesson, with the generator that drew it. They do not depend on who draws them."""
    is_cuda = team.device.type == "cuda"
    spare = max(0, (os.cpu_count() or 1) // team.size - SPARED_CORES)
    loader = DataLoader(
        _Lessons(objective, -(-objective.schedule.scenes // team.size), [*seed, team.rank]),
        batch_size=None,
        sampler=steps,
        num_workers=spare if is_cuda and os.name == "posix" else 0,
        pin_memory=is_cuda,
        worker_init_fn=lambda _: cv2.setNumThreads(1),
    )
    return iter(loader)
