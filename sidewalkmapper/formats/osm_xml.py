"""OSM XML for review in JOSM: negative ids, and marked never to be uploaded."""

from itertools import count
from pathlib import Path

from sidewalkmapper.formats.layers import Map, features
from sidewalkmapper.formats.tags import highway_tags, other_values
from sidewalkmapper.formats.xml_text import DECLARATION, quoted, text
from sidewalkmapper.geo.grid import LONLAT
from sidewalkmapper.network.attributes import STREET_FIELDS
from sidewalkmapper.network.table import NEW

DECIMALS = 7
OURS = ("confidence", "component", NEW, *STREET_FIELDS)


def write(result: Map, draft: Path, replaces: Path, crs: str) -> None:
    """All nodes come before the first way, so the edges are gone through twice."""
    first_inner = result.network.node_count + 1
    with draft.open("w", encoding="utf-8") as file:

        def node(number: int, lon: float, lat: float) -> None:
            file.write(f'<node id="-{number}" visible="true" lat="{lat:.7f}" lon="{lon:.7f}"/>\n')

        file.write(f'{DECLARATION}<osm version="0.6" upload="never" generator="sidewalkmapper">\n')
        file.write(f"<note>{text(result.metadata.get('attribution', ''))}</note>\n")
        for row, (place,) in features(result.node_rows(LONLAT), DECIMALS):
            node(row["id"], *place)
        inner = count(first_inner)
        for _, places in features(result.edge_rows(LONLAT), DECIMALS):
            for place in places[1:-1]:
                node(next(inner), *place)
        inner = count(first_inner)
        for edge, places in features(result.edge_rows(LONLAT), DECIMALS):
            nodes = [edge["u"], *(next(inner) for _ in places[1:-1]), edge["v"]]
            tags = highway_tags(edge) | {
                f"sidewalkmapper:{name}" if name in OURS else name: value
                for name, value in other_values(edge).items()
                if name != "kind"
            }
            file.write(f'<way id="-{edge["id"]}" visible="true">')
            file.writelines(f'<nd ref="-{number}"/>' for number in nodes)
            file.writelines(f"<tag k={quoted(k)} v={quoted(_word(v))}/>" for k, v in tags.items())
            file.write("</way>\n")
        file.write("</osm>\n")


def _word(value: object) -> object:
    return ("yes" if value else "no") if isinstance(value, bool) else value
