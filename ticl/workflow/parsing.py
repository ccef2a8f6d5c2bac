"""Seed lists and spans of the day, as people type them."""

import re
from contextlib import suppress

from ticl.errors import TiclError
from ticl.sun import Target, parse_target

MAX_SEEDS = 1_000_000


def parse_seeds(text: str) -> list[int]:
    """3, 0-99 or 1,5-7. Both ends are included, and each seed comes once."""
    spans = []
    for part in re.sub(r"\s*[-–]\s*", "-", text).replace(",", " ").split() or [""]:
        match = re.fullmatch(r"(\d{1,10})(?:-(\d{1,10}))?", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < 2**32:
            raise TiclError(f"{text!r} is not a list of seeds below 2³²; write it like 3, 0-99 or 1,5-7")
        spans.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    if sum(map(len, spans)) > MAX_SEEDS:
        raise TiclError(f"{text!r} is more than the limit of {MAX_SEEDS:,} seeds a run")
    return list(dict.fromkeys(seed for span in spans for seed in span))


def parse_span(text: str) -> tuple[Target, Target]:
    """05:00-23:00, 10pm to 6am or sunrise-sunset."""
    # "golden-hour-night" has a dash that is not the one between the times.
    for dash in re.finditer(r"[-–—]|\.\.|\bto\b", text, re.IGNORECASE):
        with suppress(TiclError):
            return parse_target(text[: dash.start()]), parse_target(text[dash.end() :])
    raise TiclError(f"{text!r} is not a span of the day; write it like 05:00-23:00 or sunset-midnight")
