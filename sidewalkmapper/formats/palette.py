"""The colours of a map, the same in QGIS, in a picture and in a web page."""

Colour = tuple[int, int, int]

KIND_COLOURS = {"sidewalk": (255, 64, 129), "crossing": (255, 221, 0), "footway": (0, 229, 255)}
ISSUE_COLOURS = {
    "gap": (255, 45, 25),
    "island": (170, 90, 255),
    "crossing": (255, 150, 0),
    "hole": (140, 140, 140),
}
STATE_COLOURS = {
    "present": (26, 152, 80),
    "partial": (253, 174, 97),
    "none": (215, 48, 39),
    "not seen": (150, 150, 150),
}
CASING = (20, 20, 20)
# An edge is solid from this confidence up, and never fainter than this.
SOLID_FROM, FAINTEST = 0.7, 0.3
