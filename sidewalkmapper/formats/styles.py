"""Each layer's default look in QGIS, as QML."""

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from sidewalkmapper.formats import palette
from sidewalkmapper.formats.palette import Colour
from sidewalkmapper.network.kinds import STEPS

QGIS_VERSION = "3.22.0"
NUMBERED_PLACES = 20
NODES_FROM_SCALE = 2500
# OpenStreetMap's types. The last is what QGIS takes for null in a list.
KERBS = {
    "Lowered (a ramp)": "lowered",
    "Flush": "flush",
    "Rolled": "rolled",
    "Raised": "raised",
    "Not surveyed": "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}",
}


def styles() -> dict[tuple[str, str], str]:
    """By layer and name."""
    marks = {"yes": palette.STATE_COLOURS["present"], "no": palette.STATE_COLOURS["none"]}
    steepest = f"coalesce({_value('steepest')}, abs(try(to_real({_value('incline')}))))"
    defaults = {
        "edges": _edges(),
        "nodes": _nodes(),
        "review": _review(),
        "streets": _streets(),
        "gaps": _gaps(),
        "destinations": _style([("Destination", "", _symbol("marker", [_dot((0, 90, 200), 2.5)]))]),
        "rejected": _style([("Rejected", "", _symbol("line", [_dashed(palette.UNKNOWN, 0.4)]))]),
        "nodata": _style([("No imagery", "", _hatching())]),
        "coverage": _style([("Traced ground", "", _outline())]),
        "sight": _style([]),
        "as_written": _style([]),
    }
    made = {(layer, "sidewalkmapper"): style for layer, style in defaults.items()} | {
        ("edges", "Width"): _classes(_value("width_m"), palette.WIDTH_COLOURS, "{:g} m"),
        ("edges", "Markings"): _categories(
            "markings",
            {word: _symbol("line", [_line(ink, 1.0)]) for word, ink in marks.items()}
            | {"": _symbol("line", [_line(palette.UNKNOWN, 0.2)])},
        ),
        ("edges", "Slope"): _classes(steepest, palette.SLOPE_COLOURS, "{:.1%}"),
    }
    return {key: tostring(style, "unicode") for key, style in made.items()}


def _value(field: str) -> str:
    """Null, and no error, in a layer that lacks the field."""
    return f"attribute($currentfeature, '{field}')"


def _classes(value: str, colours: Mapping[float, Colour], unit: str) -> Element:
    rules, low = [], 0.0
    for high, colour in colours.items():
        label = (
            f"{unit.format(low)} or more" if high == max(colours) else f"Under {unit.format(high)}"
        )
        test = f"{value} >= {low} AND {value} < {high}"
        rules.append((label, test, _symbol("line", [_line(colour, 0.8)])))
        low = high
    return _style(
        [*rules, ("Not known", f"{value} IS NULL", _symbol("line", [_line(palette.UNKNOWN, 0.2)]))]
    )


def _gaps() -> Element:
    width = f'if("rank" <= {NUMBERED_PLACES}, 1.4, 0.6)'
    lines = {
        kind: _dashed(ink, 0.6, outlineWidth=width) for kind, ink in palette.GAP_COLOURS.items()
    }
    return _categories("kind", {kind: _symbol("line", [line]) for kind, line in lines.items()})


def _with_form(style: Element, field: str, widget: str, options: Mapping[str, object]) -> Element:
    entry = SubElement(SubElement(style, "fieldConfiguration"), "field", name=field)
    SubElement(SubElement(entry, "editWidget", type=widget), "config").append(_options(options))
    return style


def _dashed(colour: Colour, width_mm: float, **expressions: str) -> Element:
    return _line(colour, width_mm, outlineStyle="'dash'", **expressions)


def _edges() -> Element:
    opacity = (
        f'100 * clamp({palette.FAINTEST}, coalesce("confidence", 1) / {palette.SOLID_FROM}, 1)'
    )
    width = f"if({_value('new')} IS false, 0.25, 0.6)"
    pattern = f"if({_value('markings')} = 'no' OR {_value('seen')} IS false, 'dot', 'solid')"
    symbols = {}
    for kind, colour in (palette.KIND_COLOURS | {"": (255, 255, 255)}).items():
        casing = _line(palette.CASING, 1.0, outlineWidth=f"{width} + 0.35")
        ink = _line(colour, 0.6, outlineWidth=width, outlineStyle=pattern)
        ink.set("pass", "1")
        symbols[kind] = _symbol("line", [casing, ink], alpha=opacity)
    # A line drawn in QGIS gets its kind from a list.
    kinds = {kind: kind for kind in (*palette.KIND_COLOURS, STEPS)}
    return _with_form(_categories("kind", symbols), "kind", "ValueMap", {"map": kinds})


def _nodes() -> Element:
    is_plain = 'NOT "crossing_end"'
    dots = {
        "Kerb to survey": (
            '"crossing_end" AND "kerb" IS NULL',
            palette.ISSUE_COLOURS["crossing"],
            1.8,
        ),
        "Kerb, surveyed": ('"kerb" IS NOT NULL', palette.STATE_COLOURS["present"], 1.8),
        "Dead end": (f'{is_plain} AND "degree" = 1', (255, 255, 255), 1.6),
        "Junction": (f'{is_plain} AND "degree" > 1', palette.CASING, 0.9),
    }
    style = _style(
        [
            (label, test, _symbol("marker", [_dot(ink, mm)]))
            for label, (test, ink, mm) in dots.items()
        ]
    )
    style.attrib |= {"hasScaleBasedVisibilityFlag": "1", "minScale": str(NODES_FROM_SCALE)}
    return _with_form(style, "kerb", "ValueMap", {"map": KERBS})


def _review() -> Element:
    size = f'if("done", 1, if("rank" <= {NUMBERED_PLACES}, 5, 3))'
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
    return _with_form(style, "done", "CheckBox", {})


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


def _line(colour: Colour, width_mm: float, offset_mm: float = 0, /, **expressions: str) -> Element:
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
