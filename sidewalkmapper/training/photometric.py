"""Makes one camera's picture look like another's, in another season and at another hour."""

from collections.abc import Sequence

import cv2
import numpy as np

from sidewalkmapper.arrays import Floats, Pixels
from sidewalkmapper.datasets.scene import Scene

CROWN_PX = 56
GRAIN_PX = 15
GREY = np.array([0.299, 0.587, 0.114])


def harvest_canopy(scenes: Sequence[Scene], rng: np.random.Generator) -> list[Pixels]:
    """Patches that are green and rough all over. Real leaves teach more than painted ones."""
    patches = []
    for scene in scenes:
        room = np.array(scene.valid.shape) - CROWN_PX
        if scene.synthetic or room.min() <= 0:
            continue
        for row, column in rng.integers(room, size=(min(1500, room.prod() // 4000), 2)):
            where = np.s_[row : row + CROWN_PX, column : column + CROWN_PX]
            red, green, blue = scene.rgb[where].transpose(2, 0, 1).astype(np.float32)
            leafy = ((green > red + 2) & (green > blue)).mean() > 0.85
            rough = np.median(np.abs(green[3:] - green[:-3])) > 7
            if leafy and rough and green.max() < 200 and scene.valid[where].all():
                patches.append(scene.rgb[where])
    return patches


def add_trees(
    rgb: Pixels, along_px: Floats, canopy: Sequence[Pixels], rng: np.random.Generator
) -> Pixels:
    """Paste crowns and their shadows, both over paths and away from them."""
    size = len(rgb)
    centres = rng.uniform(0, size, (rng.integers(1, 7), 2))
    if len(along_px):
        near = rng.choice(along_px, rng.integers(1, 7))
        centres = np.concatenate([centres, near + rng.normal(0, 8, near.shape)])
    padded = np.pad(rgb, ((CROWN_PX * 2,) * 2, (CROWN_PX * 2,) * 2, (0, 0)))
    sun = rng.integers(-16, 17, 2)
    darkness = rng.uniform(0.35, 0.75)
    for centre in np.clip(centres, 0, size).astype(int) + CROWN_PX * 3 // 2:
        crown = np.zeros((CROWN_PX, CROWN_PX), np.float32)
        radius = rng.uniform(8, 24)
        for x, y in CROWN_PX / 2 + rng.uniform(-0.6, 0.6, (12, 2)) * radius:
            cv2.circle(crown, (int(x), int(y)), int(radius * rng.uniform(0.25, 0.55)), (1.0,), -1)
        alpha = cv2.blur(crown, (3, 3))[..., None]
        column, row = centre + sun
        under = padded[row : row + CROWN_PX, column : column + CROWN_PX]
        under[:] = under * (1 - alpha * darkness)
        column, row = centre
        under = padded[row : row + CROWN_PX, column : column + CROWN_PX]
        under[:] = under * (1 - alpha) + canopy[int(rng.integers(len(canopy)))] * alpha
    return np.ascontiguousarray(padded[CROWN_PX * 2 : -CROWN_PX * 2, CROWN_PX * 2 : -CROWN_PX * 2])


def add_grain(rgb: Pixels, real: Scene, rng: np.random.Generator) -> Pixels:
    """Lay the fine detail of a real picture over a painted one, which is too clean without it."""
    size = len(rgb)
    row, column = rng.integers(np.array(real.valid.shape) - size + 1)
    where = np.s_[row : row + size, column : column + size]
    patch, blur = real.rgb[where], (GRAIN_PX, GRAIN_PX)
    detail = cv2.subtract(patch, cv2.blur(patch, blur), dtype=cv2.CV_16S)
    detail *= cv2.erode(real.valid[where].view(np.uint8), np.ones(blur))[..., None]
    amount = rng.uniform(0.15, 0.6)
    return cv2.addWeighted(rgb.astype(np.int16), 1, detail, amount, 0, dtype=cv2.CV_8U)


def add_shadows(rgb: Pixels, heading_deg: float, rng: np.random.Generator) -> Pixels:
    """Cast the blue shadows of buildings, whose edges mostly run with the street."""
    size = len(rgb)
    shade = np.zeros((size, size), np.float32)
    for _ in range(rng.integers(1, 5)):
        angle = heading_deg if rng.random() < 0.6 else rng.uniform(0, 180)
        box = (rng.uniform(0, size, 2).tolist(), rng.uniform(20, 150, 2).tolist(), angle)
        cv2.fillConvexPoly(shade, cv2.boxPoints(box).astype(np.int32), (1.0,))
    if rng.random() < 0.4:
        # A row of tall buildings shades a whole street, with a stepped far edge.
        along = np.array([np.cos(np.radians(heading_deg)), np.sin(np.radians(heading_deg))])
        middle, pitch, depth = rng.uniform(0, size, 2), rng.uniform(30, 120), rng.uniform(50, 150)
        for step in np.arange(-size, size, pitch):
            sides = [pitch + 2, depth * rng.uniform(0.7, 1.3)]
            box = ((middle + along * step).tolist(), sides, heading_deg)
            cv2.fillConvexPoly(shade, cv2.boxPoints(box).astype(np.int32), (1.0,))
    shade = cv2.blur(shade, (3, 3))
    gain = rng.uniform(0.15, 0.6) * np.array([1, rng.uniform(1, 1.15), rng.uniform(1.05, 1.4)])
    dark = cv2.transform(rgb, np.column_stack([np.diag(gain), np.full(3, rng.uniform(0, 18))]))
    return np.asarray(cv2.blendLinear(dark, rgb, shade, 1 - shade))


def coarsen(rgb: Pixels, scale: float) -> Pixels:
    """As coarser imagery looks once it has been brought onto the model's grid."""
    small = cv2.resize(rgb, None, fx=min(scale, 1), fy=min(scale, 1), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(small, rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC))


def change_camera(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Change colour, exposure, sharpness, noise and compression."""
    saturation = np.exp(rng.normal(0.05, 0.35)) if rng.random() > 0.04 else 0.0
    mix = saturation * np.eye(3) + (1 - saturation) * GREY
    twist = rng.normal(0, 0.12, (3, 3))
    image = cv2.transform(rgb, mix + (twist - twist.mean(axis=1, keepdims=True)) * (saturation > 0))
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.22))
    curve = (curve - 0.45) * np.exp(rng.normal(0, 0.2)) + 0.45
    curve = curve * np.exp(rng.normal(0, 0.18) + rng.normal(0, 0.04, 3))
    image = cv2.LUT(image, np.clip(curve * 255, 0, 255).astype(np.uint8)[None])
    optics = rng.random()
    if optics < 0.3:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.1))
    elif optics < 0.65:
        amount = rng.uniform(0.3, 1.5)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), 1), -amount, 0)
    if rng.random() < 0.25:
        noise = rng.integers(0, 256, image.shape, dtype=np.uint8)
        amount = rng.uniform(0.02, 0.08)
        image = cv2.addWeighted(image, 1, noise, amount, -127.5 * amount)
    if rng.random() < 0.25:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))]
        return np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR))
    return np.asarray(image)
