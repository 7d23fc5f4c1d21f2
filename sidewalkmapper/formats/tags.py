"""An edge in OpenStreetMap's words, which OpenSidewalks and osmnx use too."""

from typing import Any


def highway_tags(edge: dict[str, Any]) -> dict[str, str]:
    # A wheelchair router must still see the stairs of an existing network.
    if "steps" in str(edge.get("highway")):
        return {"highway": "steps"}
    return {"highway": "footway"} | ({} if edge["kind"] == "footway" else {"footway": edge["kind"]})


def other_values(edge: dict[str, Any]) -> dict[str, Any]:
    """Its fields that have a value, but for those that each format has its own place for."""
    placed = ("id", "u", "v", "length_m")
    return {name: value for name, value in edge.items() if value is not None and name not in placed}
