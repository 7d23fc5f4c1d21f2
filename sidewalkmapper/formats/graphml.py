"""GraphML as osmnx saves it: a directed multigraph with each edge both ways, all values text."""

from pathlib import Path
from typing import Any

from sidewalkmapper.formats.reading import free_names
from sidewalkmapper.formats.router_tags import PLACED, present, tagged_edges
from sidewalkmapper.formats.rows import features
from sidewalkmapper.formats.xml_text import DECLARATION, quoted, text
from sidewalkmapper.network.network import Network

DECIMALS = 8
NODE_KEYS = ("x", "y", "street_count", "elevation")
EDGE_KEYS = ("osmid", "length", "oneway", "reversed", "geometry")
# osmnx parses these as numbers, and fails on a user's field of the same name that is not one.
NUMERIC_KEYS = ("bearing", "grade", "grade_abs", "speed_kph", "travel_time", "key", "lon", "lat")


def write(network: Network, draft: Path, replaces: Path, crs: str) -> None:
    edges = _renamed(tagged_edges(network).assign(kind=network.edges["kind"]), EDGE_KEYS)
    nodes = _renamed(network.layers["nodes"], NODE_KEYS).rename(columns={"degree": "street_count"})
    about = network.metadata | {"crs": crs, "simplified": True}
    names = {"graph": about, "node": {*NODE_KEYS, *nodes}, "edge": {*EDGE_KEYS, *edges}}
    keys = {
        owner: {name: f"{owner[0]}{at}" for at, name in enumerate(sorted({*listed} - {*PLACED}))}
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
        for node, (place,) in features(nodes, crs, DECIMALS):
            values = data(
                "node", dict(zip(("x", "y", "elevation"), place, strict=False)) | present(node)
            )
            file.write(f'<node id="{node["id"]}">{values}</node>\n')
        for edge, places in features(edges, crs, DECIMALS):
            incline = edge.pop("incline", None) or ""
            ours = {"osmid": edge["id"], "length": edge["length_m"], "oneway": False}
            shared, words = data("edge", ours | present(edge)), [f"{x} {y}" for x, y, *_ in places]
            for step, slope in ((1, incline), (-1, _opposite(incline))):
                source, target = (edge["u"], edge["v"])[::step]
                line = f"LINESTRING ({', '.join(words[::step])})"
                values = shared + data(
                    "edge", {"reversed": step < 0, "geometry": line, "incline": slope}
                )
                file.write(f'<edge source="{source}" target="{target}">{values}</edge>\n')
        file.write("</graph>\n</graphml>\n")


def _renamed(table: Any, taken: tuple[str, ...]) -> Any:
    fields = table.columns.drop("geometry").tolist()
    return table.rename(
        columns=dict(zip(fields, free_names(fields, taken + NUMERIC_KEYS), strict=True))
    )


def _opposite(incline: str) -> str:
    if incline[:1].isdigit():
        return f"-{incline}"
    return {"up": "down", "down": "up"}.get(incline, incline.removeprefix("-"))
