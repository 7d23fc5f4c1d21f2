"""The colours of a map, the same in QGIS, in a picture and in a web page."""

Colour = tuple[int, int, int]

KIND_COLOURS = {"sidewalk": (255, 64, 129), "crossing": (255, 221, 0), "footway": (0, 229, 255)}
ISSUE_COLOURS = {
    "gap": (255, 45, 25),
    "island": (170, 90, 255),
    "crossing": (255, 150, 0),
    "hole": (140, 140, 140),
    "break": (255, 110, 90),
    "corner": (255, 190, 170),
    "viaduct": (150, 90, 40),
    "mid-block": (255, 225, 80),
    "faint": (90, 170, 255),
    "undrawn": (60, 230, 160),
    "gone": (255, 255, 255),
}
STATE_COLOURS = {
    "present": (26, 152, 80),
    "partial": (253, 174, 97),
    "none": (215, 48, 39),
    "not seen": (150, 150, 150),
}
GAP_COLOURS = {"sidewalk": (255, 60, 0), "crossing": (190, 0, 255)}
# By the upper end of each class.
WIDTH_COLOURS = {1.2: (215, 48, 39), 1.5: (253, 174, 97), 2.0: (166, 217, 106), 99: (26, 152, 80)}
SLOPE_COLOURS = {0.05: (26, 152, 80), 0.083: (253, 174, 97), 99: (215, 48, 39)}
UNKNOWN = (150, 150, 150)
CASING = (20, 20, 20)
# An edge is solid from this confidence up, and never fainter than this.
SOLID_FROM, FAINTEST = 0.7, 0.3
