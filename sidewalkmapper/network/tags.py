"""What a table's fields say of its lines, in OpenStreetMap's words and under any capitals."""

from typing import Any

import numpy as np
import pandas

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network.kinds import FOOTWAY, KINDS, STEPS

KIND_FIELDS = ("kind", "footway", "f_type", "source_kind")
KIND_WORDS = {"footway": "footway", "sidewalk": "sidewalks?", "crossing": "crossing|crosswalk"}
# Geofabrik's extracts have the class in `fclass`, and T and F for yes and no.
CLASS_FIELDS = ("highway", "fclass")
NO, UNKNOWN = "no|none|false|f|n|0", "|unknown|n/a|null"
FOOT_CLASSES = "footway|path|steps|pedestrian|cycleway|bridleway"
NUMBER = r"^([-+]?\d*[.,]?\d+)\s*"
METRES_IN = {"": 1, "m": 1, "cm": 0.01, "ft": 0.3048, "'": 0.3048}


def field(table: Any, *names: str) -> str | None:
    """What the table calls the first of these fields that it has."""
    own = {str(name).lower(): name for name in reversed(table.columns)}
    return next((own[name] for name in names if name in own), None)


def words(table: Any, *names: str) -> pandas.Series:
    """For each row, the first of these fields that has a value, as lower-case text, or ""."""
    found = np.full(len(table), "", object)
    for name in filter(None, (field(table, name) for name in reversed(names))):
        codes, values = pandas.factorize(table[name])
        text = np.array([*(str(value).strip().lower() for value in values), ""], object)[codes]
        found = np.where(text == "", found, text)
    return pandas.Series(found, dtype="str")


def says(table: Any, pattern: str, *names: str) -> Bools:
    """Whether the field has a word that starts so. osmnx may give a list of several."""
    return words(table, *names).str.contains(rf"\b(?:{pattern})").to_numpy(bool)


def is_yes(table: Any, *names: str, unless: str = NO) -> Bools:
    """`bridge=viaduct` is a yes, too."""
    return ~words(table, *names).str.fullmatch(rf"(?:{unless}|{UNKNOWN})(?:\.0)?").to_numpy(bool)


def is_false(table: Any, name: str) -> Bools:
    """False, and not merely empty."""
    return (words(table, name) != "").to_numpy() & ~is_yes(table, name)


def levels(table: Any) -> Ints:
    """Below 0 for a line that is underground or indoors, and above 0 for one in the air."""
    layer = np.nan_to_num(numbers(table, "layer")).clip(-9, 9).astype(int)
    # A passage through a building is at street level, and is seen from both its ends.
    is_below = is_yes(table, "tunnel", unless=f"{NO}|building_passage") | is_yes(table, "indoor")
    return np.select([is_below, is_yes(table, "bridge") & (layer == 0)], [-1, 1], layer)


def kinds(table: Any) -> np.ndarray:
    """Each line's kind as a word, or "" if no field says. `kind` wins over the others."""
    kind = np.full(len(table), "", object)
    for name in reversed(KIND_FIELDS):
        for word, pattern in KIND_WORDS.items():
            kind[says(table, rf"(?:{pattern})\b", name)] = word
    # A wheelchair router must see stairs, whichever field tells of them.
    for name in filter(lambda name: field(table, name), ("kind", "source_kind", *CLASS_FIELDS)):
        kind[says(table, "steps|stairs", name)] = STEPS
    return kind


def kind_numbers(kind: Any) -> Ints:
    number = pandas.Index(KINDS).get_indexer(kind)
    return np.where(number < 0, FOOTWAY, number)


def is_closed(table: Any) -> Bools:
    """To walkers."""
    return says(table, r"no\b|use_sidepath", "foot")


def numbers(table: Any, *names: str, units: dict[str, float] | None = None) -> Floats:
    """NaN where the value is not a number in one of the units."""
    units = units or {"": 1}
    codes, values = pandas.factorize(words(table, *names))
    parts = pandas.Series(values, dtype="str").str.extract(NUMBER + "(.*)")
    number = parts[0].str.replace(",", ".").to_numpy(float, na_value=np.nan)
    return (number * parts[1].map(units).to_numpy(float, na_value=np.nan))[codes]


def widths_m(table: Any) -> Floats:
    """A user's `width` wins over `width_m`."""
    return numbers(table, "width", "width_m", units=METRES_IN)


def inclines(table: Any) -> Floats:
    """Rise over length. A bare 6 may be per cent or degrees, and is not taken for either."""
    incline = numbers(table, "incline", units={"": 1, "%": 0.01})
    return np.where(np.abs(incline) <= 1, incline, np.nan)


def marked(table: Any) -> Floats:
    """1 for a marked crossing, 0 for an unmarked one, and NaN where no field says."""
    names, style = ("crossing:markings", "markings"), words(table, "crossing")
    by_style = style.map({"marked": 1, "zebra": 1, "unmarked": 0}).to_numpy(float, na_value=np.nan)
    return np.where(words(table, *names).str.fullmatch(UNKNOWN), by_style, is_yes(table, *names))
