"""GraphML as osmnx saves it: a directed multigraph with each edge both ways, all values text."""

from pathlib import Path
from typing import Any

from sidewalkmapper.formats.layers import Map, features
from sidewalkmapper.formats.tags import highway_tags, other_values
from sidewalkmapper.formats.xml_text import DECLARATION, quoted, text
from sidewalkmapper.network.attributes import free_names

DECIMALS = 8
NODE_KEYS = ("x", "y", "street_count")
EDGE_KEYS = ("osmid", "length", "oneway", "reversed", "geometry", "highway", "footway")
# osmnx parses these as numbers, and fails on a user's field of the same name that is not one.
NUMERIC_KEYS = ("bearing", "grade", "grade_abs", "speed_kph", "travel_time", "key")


def write(result: Map, draft: Path, replaces: Path, crs: str) -> None:
    fields = list(other_values(dict.fromkeys(next(result.edge_rows(crs)).values.column_names, 0)))
    name_of = dict(zip(fields, free_names(fields, EDGE_KEYS + NUMERIC_KEYS), strict=True))
    about = result.metadata | {"crs": crs, "simplified": True}
    names = {"graph": about, "node": NODE_KEYS, "edge": [*EDGE_KEYS, *name_of.values()]}
    keys = {
        owner: {name: f"{owner[0]}{at}" for at, name in enumerate(listed)}
        for owner, listed in names.items()
    }

    def data(owner: str, values: dict[str, Any]) -> str:
        key = keys[owner]
        return "".join(
            f'<data key="{key[k]}">{text(v)}</data>' for k, v in values.items() if v != ""
        )

    with draft.open("w", encoding="utf-8") as file:
        file.write(f'{DECLARATION}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for owner, named in keys.items():
            file.writelines(
                f'<key id="{key}" for="{owner}" attr.name={quoted(name)} attr.type="string"/>\n'
                for name, key in named.items()
            )
        file.write(f'<graph edgedefault="directed">{data("graph", about)}\n')
        for node, ((x, y),) in features(result.node_rows(crs), DECIMALS):
            values = data("node", {"x": x, "y": y, "street_count": node["degree"]})
            file.write(f'<node id="{node["id"]}">{values}</node>\n')
        for edge, places in features(result.edge_rows(crs), DECIMALS):
            shared = data(
                "edge",
                {"osmid": edge["id"], "length": edge["length_m"], "oneway": False}
                | highway_tags(edge)
                | {name_of[name]: value for name, value in other_values(edge).items()},
            )
            words = [f"{x} {y}" for x, y in places]
            for step in (1, -1):
                source, target = (edge["u"], edge["v"])[::step]
                way = {"reversed": step < 0, "geometry": f"LINESTRING ({', '.join(words[::step])})"}
                values = shared + data("edge", way)
                file.write(f'<edge source="{source}" target="{target}">{values}</edge>\n')
        file.write("</graph>\n</graphml>\n")
