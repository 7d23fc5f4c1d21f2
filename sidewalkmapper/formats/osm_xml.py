"""OSM XML for review in JOSM: negative ids, and marked never to be uploaded."""

from itertools import count
from pathlib import Path
from typing import Any

from sidewalkmapper.formats.kerbs import at_kerbs, tagged_nodes, with_kerbs
from sidewalkmapper.formats.router_tags import present, tagged_edges
from sidewalkmapper.formats.rows import features
from sidewalkmapper.formats.schema import EDGE_FIELDS
from sidewalkmapper.formats.xml_text import DECLARATION, quoted, text
from sidewalkmapper.geo.grid import LONLAT
from sidewalkmapper.network.network import Network

DECIMALS = 7


def write(network: Network, draft: Path, replaces: Path, crs: str) -> None:
    """All nodes come before the first way, so the edges are gone through twice."""
    edges, first_inner = tagged_edges(network), int(network.metadata["last_node_id"]) + 1
    nodes, ends = tagged_nodes(network), network.junctions[0]
    lines, inward = with_kerbs(network, nodes["kerb"].notna().to_numpy())
    nodes, kerbs = at_kerbs(nodes, ends[inward > 0])
    edges = edges.set_geometry(lines, crs=edges.crs)
    with draft.open("w", encoding="utf-8") as file:

        def node(number: int, place: list[float], values: dict[str, Any]) -> None:
            lon, lat, *height = place
            tags = _tags(values | ({"ele": height[0]} if height else {}))
            end = f">{tags}</node>" if tags else "/>"
            file.write(
                f'<node id="-{number}" visible="true" lat="{lat:.7f}" lon="{lon:.7f}"{end}\n'
            )

        file.write(f'{DECLARATION}<osm version="0.6" upload="never" generator="sidewalkmapper">\n')
        file.write(f"<note>{text(network.metadata.get('attribution', ''))}</note>\n")
        for row, (place,) in features(nodes, LONLAT, DECIMALS):
            node(row["id"], place, present(row))
        inner = count(first_inner)
        for at, (_, places) in enumerate(features(edges[["id", "geometry"]], LONLAT, DECIMALS)):
            (u, v), (first, last) = ends[at], inward[at]
            kerb_at = {first: kerbs[u], len(places) - 1 - last: kerbs[v]}
            for index, place in enumerate(places[1:-1], 1):
                node(next(inner), place, kerb_at.get(index, {}))
        inner = count(first_inner)
        for edge, places in features(edges, LONLAT, DECIMALS):
            refs = [edge["u"], *(next(inner) for _ in places[1:-1]), edge["v"]]
            file.write(f'<way id="-{edge["id"]}" visible="true">')
            file.writelines(f'<nd ref="-{number}"/>' for number in refs)
            file.write(f"{_tags(present(edge))}</way>\n")
        file.write("</osm>\n")


def _tags(values: dict[str, Any]) -> str:
    return "".join(
        f"<tag k={quoted(_key(name))} v={quoted(_word(value))}/>" for name, value in values.items()
    )


def _key(name: str) -> str:
    return f"sidewalkmapper:{name}" if name in EDGE_FIELDS and name != "incline" else name


def _word(value: object) -> object:
    return ("yes" if value else "no") if isinstance(value, bool) else value
