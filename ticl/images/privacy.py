"""Telling whether a caption, keyword or comment gives away a position or a serial number."""

import re
from collections.abc import Collection

_DEGREES = r"(?<![\d.])(?<!\d:)\d{1,3}"  # not the tail of a longer number, a date or a time
_POSITION = re.compile(
    "|".join(
        [
            rf"{_DEGREES}[.,]\d{{4,}}(?!\d*\s*mm)",  # 48.8583, but not a lens's focal length
            rf"{_DEGREES}\.\d{{2,}}[\s,;/_+−-]+\d{{1,3}}\.\d\d",  # 48.86, 2.29
            rf"{_DEGREES},\d{{2,}}[,;/]?\s+[+−-]?\d{{1,3}},\d\d",  # 48,86 2,29
            r"\d\s*(°|º|˚|deg|d)\s*\d[\d.,]*\s*(['′’´]|m|[NS]\b)",  # 48°51'30"
            r"\d[.,: ]\d[\d.]*\s*[°º˚\"″]?[ ,]*[NS](?![a-z]).{0,4}\d.{0,16}[EWO](?![a-z])",  # NMEA
            r"\b[NS]\s*\d+[.,: °]+\d.{0,16}[EWO]\s*\d",  # N48 51.502 E2 17.669
            r"[+-]\d{4,6}(\.\d+)?[+-]\d{5,7}",  # ISO 6709
            r"(lat|latitude|lon|lng|longitude|gps|coordinates?)(e[67])?[\W_]{1,4}\d+[.,\d]\d\d",
            r"\b\d\d?[C-X]\s*([A-Z]{2}\s*\d{3,5}\s*\d{3,5}|\d{6}\D{1,4}\d{6,7})",  # MGRS and UTM
            r"\b[2-9CFGHJMPQRVWX]{4,8}\+[2-9CFGHJMPQRVWX]{2,3}\b",  # plus codes
            r"geohash|///\w+\.\w+\.\w+|w3w\.co/|what3words\.com/|goo\.gl/maps|maps\.app\.goo\.gl|osm\.org/go/",
        ]
    ),
    re.IGNORECASE,
)
_SERIAL = re.compile(
    r"(serial[\W_]*(number|num|no)?|\bs/?n\b|\bimei)[\W_]{0,4}[a-z-]*\d[\w-]{3}", re.IGNORECASE
)


def is_private(text: str, serial_numbers: Collection[str], keep_gps: bool) -> bool:
    """`serial_numbers` are those that the file states in fields of their own."""
    known = any(len(number.strip("0")) >= 4 and number in text for number in serial_numbers)
    return bool(known or _SERIAL.search(text) or (not keep_gps and _POSITION.search(text)))
