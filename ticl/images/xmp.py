"""XMP and IPTC: the credits that an edit inherits, and the mark that says it is an edit."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterator, Mapping

from ticl.images.photo import Metadata

_NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "cc": "http://creativecommons.org/ns#",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "ticl": "urn:ticl:edit:",
}
_PREFIXES = {uri: prefix for prefix, uri in _NAMESPACES.items()}
for _prefix, _uri in _NAMESPACES.items():
    ET.register_namespace(_prefix, _uri)

# The properties that an edit inherits.
# Anything else may hold a position (drones), an old picture (thumbnails, depth maps) or develop settings.
_KEPT = re.compile(
    r"(xmpRights|plus|cc|aux|exifEX|lr|GPano):.*|dc:(?!format|coverage).*|xmp:(Rating|Label|CreateDate)"
    r"|tiff:(Make|Model|Artist|Copyright)|exif:(DateTimeOriginal|ExposureTime|FNumber|FocalLength|ISO.*)"
    r"|photoshop:(AuthorsPosition|CaptionWriter|Credit|DateCreated|Headline|Instructions|Source)"
    r"|Iptc4xmpCore:(CreatorContactInfo|AltText.*|ExtDescr.*)"
)
_PLACE = re.compile(r"exif:GPS.*|photoshop:(City|State|Country)|Iptc4xmp\w+:(Location.*|CountryCode)")
_IDENTIFIER = re.compile(r"Serial|UniqueID")

_IPTC_NAMES = {
    5: "dc:title",
    25: "dc:subject",
    80: "dc:creator",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    101: "photoshop:Country",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
}
PNG_TEXT_NAMES = {"Author": "dc:creator", "Copyright": "dc:rights", "Title": "dc:title"}
_CONTAINERS = {"dc:subject": "rdf:Bag", "dc:creator": "rdf:Seq"}
_SOURCE_TYPES = "http://cv.iptc.org/newscodes/digitalsourcetype/"


def iptc_credits(blob: bytes) -> dict[str, list[str]]:
    """IPTC records under their XMP names."""
    position, encoding = 0, "utf-8" if b"\x1b%G" in blob else "cp1252"
    credits: dict[str, list[str]] = {}
    while len(header := blob[position : position + 5]) == 5 and header[0] == 0x1C:
        start = position + 5
        position = start + int.from_bytes(header[3:])
        if header[1] == 2 and header[2] in _IPTC_NAMES:
            text = blob[start:position].decode(encoding, "replace")
            credits.setdefault(_IPTC_NAMES[header[2]], []).append(text)
    return credits


def xmp_serial_numbers(xmp: bytes) -> list[str]:
    return [element.text or "" for name, element in _properties(xmp) if _IDENTIFIER.search(name)]


def edited_xmp(
    metadata: Metadata, mark: Mapping[str, str], *, is_private: Callable[[str], bool], keep_gps: bool
) -> bytes:
    properties = {name: _element(name, values) for name, values in metadata.credits.items()}
    properties |= dict(_properties(metadata.xmp))
    root = ET.Element(_tag("x:xmpmeta"))
    description = ET.SubElement(ET.SubElement(root, _tag("rdf:RDF")), _tag("rdf:Description"))
    description.set(_tag("rdf:about"), "")
    for name, element in properties.items():
        is_panorama_angle = name.startswith("GPano:") and re.fullmatch(
            r"[-+.\d]+", "".join(element.itertext())
        )
        if (
            is_panorama_angle
            or (keep_gps and _PLACE.fullmatch(name))
            or (_KEPT.fullmatch(name) and _redact(element, is_private))
        ):
            description.append(element)
    if mark:
        kind = "trainedAlgorithmicMedia" if "seed" in mark else "compositeWithTrainedAlgorithmicMedia"
        description.append(_element("Iptc4xmpExt:DigitalSourceType", [_SOURCE_TYPES + kind]))
        description.extend(_element(f"ticl:{name}", [value]) for name, value in mark.items())
    start = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    return f'{start}{ET.tostring(root, encoding="unicode")}<?xpacket end="w"?>'.encode()


def _redact(element: ET.Element, is_private: Callable[[str], bool]) -> bool:
    """Remove private keywords, translations and nested fields, and say whether anything is left to keep."""
    children = list(element)
    for child in children:
        if is_private(child.tail or "") or not _redact(child, is_private):
            element.remove(child)
    fields = [(element.tag, element.text or ""), *element.attrib.items()]
    if any(_IDENTIFIER.search(name) or "GPS" in name or is_private(text) for name, text in fields):
        return False
    return len(element) > 0 or not children


def is_full_circle(xmp: bytes) -> bool:
    """Whether the picture is a panorama whose left and right edges meet."""
    found = _properties(xmp) if _NAMESPACES["GPano"].encode() in xmp else ()
    tags = {name[6:]: (element.text or "").strip() for name, element in found if name.startswith("GPano:")}
    widths = {tags[name] for name in ("CroppedAreaImageWidthPixels", "FullPanoWidthPixels") if name in tags}
    return tags.get("ProjectionType", "").lower() in ("equirectangular", "cylindrical") and len(widths) < 2


def mark_in(xmp: bytes) -> dict[str, str]:
    """What `edited_xmp` was given as the mark: empty for a file that ticl did not edit."""
    found = _properties(xmp) if _NAMESPACES["ticl"].encode() in xmp else ()
    return {name[5:]: element.text or "" for name, element in found if name.startswith("ticl:")}


def _properties(xmp: bytes) -> Iterator[tuple[str, ET.Element]]:
    """Top-level properties in the namespaces above, whether written as attributes or as elements."""
    try:
        root = ET.fromstring(xmp[xmp.find(b"<") : xmp.rfind(b">") + 1])
    except ET.ParseError:
        return
    for description in (child for rdf in root.iter(_tag("rdf:RDF")) for child in rdf):
        for tag, text in list(description.attrib.items()):
            ET.SubElement(description, tag).text = text
        for element in description:
            uri, _, name = element.tag[1:].partition("}")
            if uri in _PREFIXES:
                yield f"{_PREFIXES[uri]}:{name}", element


def _element(name: str, values: list[str]) -> ET.Element:
    element = ET.Element(_tag(name))
    values = [re.sub(r"[\0-\x08\x0b-\x1f]", "", value) for value in values]  # XML cannot hold these
    if name.startswith("dc:"):
        container = ET.SubElement(element, _tag(_CONTAINERS.get(name, "rdf:Alt")))
        language = {} if name in _CONTAINERS else {"xml:lang": "x-default"}
        for value in values:
            ET.SubElement(container, _tag("rdf:li"), language).text = value
    else:
        element.text = values[0]
    return element


def _tag(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"
