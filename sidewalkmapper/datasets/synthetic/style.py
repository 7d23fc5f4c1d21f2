"""What one synthetic town looks like."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

LAWNS = [(88, 112, 66), (70, 98, 58), (118, 122, 84), (150, 135, 105), (96, 98, 72), (52, 72, 50)]
ROOFS = [
    (90, 88, 90), (150, 92, 72), (175, 175, 172), (62, 64, 70), (125, 110, 98), (215, 213, 208),
]  # fmt: skip
CARS = [(235, 235, 235), (30, 30, 35), (150, 152, 158), (140, 35, 35), (45, 65, 120)]
PAINT, YELLOW = (228, 228, 222), (205, 180, 90)
BRICK, SAND, WATER = np.array([150, 112, 98]), np.array([190, 165, 130]), np.array([48, 66, 66])


@dataclass(frozen=True)
class Style:
    """The defaults are an ordinary suburb. `road_m` is half a street's width."""

    lawn: Any
    asphalt: Any
    concrete: Any
    paving: Any
    road_m: float
    verge_m: float
    walk_m: float
    plain: bool = True
    leafiness: float = 0.3
    crown_m: float = 3.5
    bare: bool = False
    downtown: bool = False
    village: bool = False
    height_m: float = 5.0
    parked: float = 0.3
    gaps_m: tuple[float, float] = (75, 115)
    skew: float = 0.1

    @classmethod
    def suburb(cls, rng: np.random.Generator) -> "Style":
        lawn = rng.choice(LAWNS[:2]) + rng.normal(0, 5, 3)
        asphalt = rng.uniform(70, 105) + np.array([0, 1, 4])
        concrete = rng.uniform(160, 205) + np.array([4, 1, -7])
        road_m = rng.uniform(3.5, 7)
        verge_m = 0.15 if rng.random() < 0.3 else rng.uniform(1, 3)
        return cls(lawn, asphalt, concrete, concrete, road_m, verge_m, rng.uniform(1.4, 2.2))

    @classmethod
    def anywhere(cls, rng: np.random.Generator) -> "Style":
        """A suburb, a downtown or a European village, in any season."""
        asphalt = rng.uniform(65, 160) + rng.normal([0, 1, 3], 2)
        bare = rng.random() < 0.25
        style = replace(
            cls.suburb(rng),
            plain=False,
            lawn=rng.choice(LAWNS) + rng.normal(0, 5, 3),
            asphalt=asphalt,
            leafiness=rng.uniform(0, 1) ** 0.7,
            crown_m=rng.uniform(4, 9),
            bare=bare,
            parked=rng.uniform(0, 0.9),
            gaps_m=(rng.uniform(60, 100), rng.uniform(80, 140)),
        )
        tar = asphalt + rng.uniform(-12, 25)
        worn = (asphalt + style.concrete) / 2 + rng.uniform(0, 20)
        place = rng.choice(["suburb", "downtown", "village"], p=[0.35, 0.4, 0.25])
        if place == "suburb":
            return replace(style, paving=worn if rng.random() < 0.5 else style.concrete)
        paving = rng.choice([tar, worn, style.concrete, BRICK * rng.uniform(0.75, 1.2)])
        if place == "village":
            return replace(
                style,
                village=True,
                paving=tar if rng.random() < 0.6 else paving,
                road_m=rng.uniform(2.5, 4.5),
                verge_m=0.15,
                leafiness=style.leafiness * 0.6,
                parked=style.parked * 0.5,
                height_m=rng.uniform(6, 13),
                skew=0.3,
            )
        return replace(
            style,
            downtown=True,
            paving=paving,
            road_m=rng.uniform(3, 9),
            verge_m=0.15 if rng.random() < 0.65 else rng.uniform(1, 2.5),
            walk_m=rng.uniform(1.8, 5),
            height_m=rng.uniform(8, 32),
            skew=0.2,
        )
