"""Telling whether a caption, keyword or comment gives away a position or a serial number."""

import html
import re
import unicodedata
from collections.abc import Collection
from urllib.parse import unquote

_DEGREES = r"(?<![\d.])(?<!\d:)\d{1,3}"  # not the tail of a longer number, a date or a time
_POSITION = re.compile(
    "|".join(
        [
            rf"{_DEGREES}[.,]\d{{4,}}(?!\d*\s*mm)",  # 48.8583, but not a lens's focal length
            rf"{_DEGREES}\.\d{{3}}\D{{1,16}}\d{{1,3}}\.\d{{3}}(?!\.\d)",  # 48.858 and 2.294
            rf"{_DEGREES}\.\d{{2,}}[°\s,;/_+−-]+\d{{1,3}}\.\d\d",  # 48.86, 2.29
            rf"{_DEGREES},\d{{2,}}[,;/]?\s+[+−-]?\d{{1,3}},\d\d",  # 48,86 2,29
            r"\d\s*(°|º|˚|deg\w*|d|度)\s*\d[\d.,]*\s*(['′’´\"分]|m|[NS]\b)|\d[°º]\d\d",  # 48°51'30"
            r"\d([-.,: ]\d|\d{3})[\d.]*\s*[°º˚\"″]?[ ,]*[NS](?![a-z]).{0,4}\d.{0,16}[EWO](?![a-z])",  # NMEA
            r"\d \d\d?\.\d\d+[,; ]+-?\d+ \d\d?\.\d\d",  # 48 51.502, 2 17.669
            r"\d+/1[, ]+\d+/\d+[, ]+\d+/\d",  # EXIF's fractions
            r"\b\d{1,3}_\d{4,}_-?\d{1,3}_\d{4,}",  # in a file's name
            r"\b\d{6,9}(\.\d+)?(\s*[,;/]\s*-?|\W+[ENXY]\W*)\d{6,10}\b",  # national grids, and degrees × 10⁷
            r"(?-i:\b[HNOST][A-HJ-Z] ?(\d{3,5} \d{3,5}|\d{8}|\d{10})\b)",  # the British grid
            r"(?-i:\b[A-R]{2}\d\d[a-x]{2}(\d\d)?\b)",  # radio amateurs' locators
            r"\b[NS]\s*\d+[.,: °]+\d.{0,16}[EWO]\s*\d",  # N48 51.502 E2 17.669
            r"[+-]\d{4,6}(\.\d+)?[+-]\d{5,7}",  # ISO 6709
            r"(lat|latitud.?|breite|lon|lng|longitud.?|gps|coordinates?)(e[67])?[\W_]{1,4}\d+[.,\d]\d\d",
            r"\b\d\d?[C-X]\s*([A-Z]{2}\s*\d{3,5}\s*\d{3,5}|\d{6}\D{1,4}\d{6,7})",  # MGRS and UTM
            r"\b[2-9CFGHJMPQRVWX]{4,8}\+[2-9CFGHJMPQRVWX]{2,3}\b",  # plus codes
            r"geohash|///\w+\.\w+\.\w+|w3w\.co/|what3words\.com/|goo\.gl/maps|maps\.app\.goo\.gl|osm\.org/go/",
            r"maps\.apple",
        ]
    ),
    re.IGNORECASE,
)
_SERIAL = re.compile(
    r"(serial[\W_]*(number|num|no)?|\bs/?n\b|\bimei)[\W_]{0,4}[a-z-]*\d[\w-]{3}", re.IGNORECASE
)


def is_private(text: str, serial_numbers: Collection[str], keep_gps: bool) -> bool:
    """`serial_numbers` are those that the file states in fields of their own."""
    # Also as it reads once the escapes of web pages and JSON, and full-width digits, are made plain.
    plain = re.sub(r"\\u([0-9a-f]{4})", lambda code: chr(int(code[1], 16)), html.unescape(unquote(text)))
    readings = {text, plain, unicodedata.normalize("NFKC", plain)}
    patterns = [_SERIAL] if keep_gps else [_SERIAL, _POSITION]
    known = any(len(number.strip("0")) >= 4 and number in text for number in serial_numbers)
    return known or any(pattern.search(reading) for pattern in patterns for reading in readings)
