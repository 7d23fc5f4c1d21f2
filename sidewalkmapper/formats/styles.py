"""Each layer's default look in QGIS, as QML."""

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from sidewalkmapper.formats import palette
from sidewalkmapper.formats.palette import Colour

QGIS_VERSION = "3.22.0"
NUMBERED_PLACES = 20
NODES_FROM_SCALE = 2500


def styles() -> dict[str, str]:
    """By layer."""
    made = {
        "edges": _edges(),
        "nodes": _nodes(),
        "review": _review(),
        "streets": _streets(),
        "nodata": _style([("No imagery", "", _hatching())]),
        "coverage": _style([("Traced ground", "", _outline())]),
        "sight": _style([]),
    }
    return {layer: tostring(style, "unicode") for layer, style in made.items()}


def _edges() -> Element:
    opacity = (
        f'100 * clamp({palette.FAINTEST}, coalesce("confidence", 1) / {palette.SOLID_FROM}, 1)'
    )
    is_known = "attribute($currentfeature, 'new') IS false"
    symbols = {}
    for kind, colour in (palette.KIND_COLOURS | {"": (255, 255, 255)}).items():
        casing = _line(palette.CASING, 1.0, outlineWidth=f"if({is_known}, 0.5, 1.0)")
        ink = _line(colour, 0.6, outlineWidth=f"if({is_known}, 0.25, 0.6)")
        ink.set("pass", "1")
        symbols[kind] = _symbol("line", [casing, ink], alpha=opacity)
    style = _categories("kind", symbols)
    # A line drawn in QGIS gets its kind from a list.
    field = SubElement(SubElement(style, "fieldConfiguration"), "field", name="kind")
    choices = _options({"map": {kind: kind for kind in palette.KIND_COLOURS}})
    SubElement(SubElement(field, "editWidget", type="ValueMap"), "config").append(choices)
    return style


def _nodes() -> Element:
    style = _style([
        ("Dead end", '"degree" = 1', _symbol("marker", [_dot((255, 255, 255), 1.6)])),
        ("Junction", '"degree" > 1', _symbol("marker", [_dot(palette.CASING, 0.9)])),
    ])  # fmt: skip
    style.attrib |= {"hasScaleBasedVisibilityFlag": "1", "minScale": str(NODES_FROM_SCALE)}
    return style


def _review() -> Element:
    size = f'if("rank" <= {NUMBERED_PLACES}, 5, 3)'
    rings = {
        issue: {"color": "0,0,0,0", "outline_color": _ink(colour), "outline_width": "0.5"}
        for issue, colour in palette.ISSUE_COLOURS.items()
    }
    style = _categories(
        "issue",
        {
            issue: _symbol("marker", [_layer("SimpleMarker", ring | {"size": "3"}, size=size)])
            for issue, ring in rings.items()
        },
    )
    style.set("labelsEnabled", "1")
    settings = SubElement(SubElement(style, "labeling", type="simple"), "settings")
    label = f'if("rank" <= {NUMBERED_PLACES}, "rank", NULL)'
    font = SubElement(
        settings, "text-style", fieldName=label, isExpression="1", fontSize="9", fontWeight="75"
    )
    SubElement(font, "text-buffer", bufferDraw="1", bufferSize="0.8", bufferColor="255,255,255,255")
    SubElement(settings, "placement", placement="0", dist="2.5")
    SubElement(style, "previewExpression").text = '"rank" || \'. \' || "detail"'
    return style


def _streets() -> Element:
    """A line to each side of the centreline, in the colour of that side's state."""
    rules = []
    for state, colour in palette.STATE_COLOURS.items():
        tests = {side: f"\"{side}\" = '{state}'" for side in ("left", "right")}
        sides = [
            _line(colour, 0.8, offset_mm, enabled=test)
            for offset_mm, test in zip((-0.5, 0.5), tests.values(), strict=True)
        ]
        rules.append((f"Sidewalk: {state}", " OR ".join(tests.values()), _symbol("line", sides)))
    return _style(rules)


def _outline() -> Element:
    pen = {"style": "no", "outline_style": "dash", "outline_color": _ink(palette.CASING)}
    return _symbol("fill", [_layer("SimpleFill", pen)])


def _hatching() -> Element:
    grey = _ink(palette.ISSUE_COLOURS["hole"])
    fill = _layer("SimpleFill", {"style": "b_diagonal", "color": grey, "outline_color": grey})
    return _symbol("fill", [fill])


def _style(rules: Sequence[tuple[str, str, Element]]) -> Element:
    """Each rule is a label, a filter and a symbol."""
    style, renderer = _renderer([symbol for *_, symbol in rules], type="RuleRenderer")
    listed = SubElement(renderer, "rules", key="rules")
    for at, (label, test, _) in enumerate(rules):
        SubElement(listed, "rule", key=f"rule{at}", symbol=str(at), label=label, filter=test)
    return style


def _categories(field: str, symbols: Mapping[str, Element]) -> Element:
    """The empty value stands for all others."""
    style, renderer = _renderer(
        list(symbols.values()), type="categorizedSymbol", attr=field, symbollevels="1"
    )
    listed = SubElement(renderer, "categories")
    for at, value in enumerate(symbols):
        SubElement(
            listed, "category", value=value, symbol=str(at), label=value or "other", render="true"
        )
    return style


def _renderer(symbols: Sequence[Element], **settings: str) -> tuple[Element, Element]:
    style = Element("qgis", version=QGIS_VERSION, maxScale="0")
    renderer = SubElement(style, "renderer-v2", settings)
    SubElement(renderer, "symbols").extend(symbols)
    for at, symbol in enumerate(symbols):
        symbol.set("name", str(at))
    return style, renderer


def _line(colour: Colour, width_mm: float, offset_mm: float = 0, **expressions: str) -> Element:
    pen = {"line_color": _ink(colour), "line_width": str(width_mm), "offset": str(offset_mm)}
    return _layer("SimpleLine", pen | {"capstyle": "round", "joinstyle": "round"}, **expressions)


def _dot(colour: Colour, size_mm: float) -> Element:
    return _layer("SimpleMarker", {"color": _ink(colour), "size": str(size_mm)})


def _symbol(shape: str, layers: Sequence[Element], **expressions: str) -> Element:
    symbol = Element("symbol", type=shape, alpha="1", clip_to_extent="1")
    symbol.extend([_by_feature(expressions), *layers])
    return symbol


def _layer(kind: str, settings: Mapping[str, str], **expressions: str) -> Element:
    layer = Element("layer", {"class": kind, "enabled": "1", "pass": "0"})
    layer.extend([_options(settings), _by_feature(expressions)])
    return layer


def _by_feature(expressions: Mapping[str, str]) -> Element:
    # Type 3 is QgsProperty.ExpressionBasedProperty.
    properties = {
        name: {"active": True, "expression": text, "type": 3} for name, text in expressions.items()
    }
    holder = Element("data_defined_properties")
    holder.append(_options({"type": "collection", "properties": properties}))
    return holder


def _options(value: object, **name: str) -> Element:
    if isinstance(value, Mapping):
        option = Element("Option", name, type="Map")
        option.extend([_options(inner, name=key) for key, inner in value.items()])
        return option
    if isinstance(value, str):
        return Element("Option", name, type="QString", value=value)
    return Element("Option", name, type=type(value).__name__, value=str(value).lower())


def _ink(colour: Colour) -> str:
    return ",".join(map(str, (*colour, 255)))
