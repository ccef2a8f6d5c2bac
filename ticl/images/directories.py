"""TIFF directories: the tables of numbered tags that EXIF is made of, copied value for value.

Pillow guesses the type of each tag that it writes, and mangles UTF-8 names.
"""

import mmap
import struct
from dataclasses import dataclass

import numpy as np

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED = 1, 2, 3, 4, 5, 7
_COMPRESSION, _THUMBNAIL_START, _THUMBNAIL_LENGTH = 259, 513, 514

# For each tag type, one value's layout in `struct` notation.
_LAYOUTS = {1: "B", 2: "B", 3: "H", 4: "I", 5: "II", 7: "B", 8: "h", 9: "i", 10: "ii", 12: "d", 13: "I"}
_LAYOUTS |= {16: "Q", 18: "Q"}  # BigTIFF's pointers
_OFFSET_AND_COUNT = {42: ("I", "H"), 43: ("Q", "Q")}  # by magic number: TIFF and BigTIFF


@dataclass(frozen=True)
class Entry:
    type: int
    data: bytes  # little-endian

    @classmethod
    def of(cls, type: int, *numbers: int) -> "Entry":
        return cls(type=type, data=np.array(numbers, "<" + _LAYOUTS[type][0]).tobytes())

    @property
    def numbers(self) -> list[int]:
        """A rational is two of them."""
        return np.frombuffer(self.data, "<" + _LAYOUTS[self.type][0]).tolist()


Directory = dict[int, Entry]


def read_directory(tiff: bytes | mmap.mmap, wanted: set[int], pointer: Entry | None = None) -> Directory:
    """The first directory, or the one that `pointer` leads to. A damaged one is read as far as it goes."""
    order, entries = "<" if tiff[:2] == b"II" else ">", {}
    try:
        word, counter = _OFFSET_AND_COUNT[struct.unpack_from(order + "H", tiff, 2)[0]]
        width, entry = struct.calcsize(word), struct.Struct(order + "HH" + 2 * word)
        start = int(pointer.numbers[0]) if pointer else struct.unpack_from(order + word, tiff, width)[0]
        for index in range(struct.unpack_from(order + counter, tiff, start)[0]):
            position = start + struct.calcsize(counter) + entry.size * index
            tag, type, count, offset = entry.unpack_from(tiff, position)
            if tag in wanted and type in _LAYOUTS:
                size = count * struct.calcsize(_LAYOUTS[type])
                offset = offset if size > width else position + entry.size - width
                if size <= min(len(tiff) - offset, 16384):  # all of a JPEG's EXIF must fit in 64 kB
                    numbers = np.frombuffer(tiff[offset : offset + size], order + _LAYOUTS[type][0])
                    entries[tag] = Entry.of(type, *numbers.tolist())
    except (struct.error, LookupError, OverflowError):
        pass
    return entries


def read_thumbnail(tiff: bytes | mmap.mmap) -> bytes:
    """The JPEG that EXIF's second directory points to."""
    order = "<" if tiff[:2] == b"II" else ">"
    try:
        (first,) = struct.unpack_from(order + "I", tiff, 4)
        end_of_first = first + 2 + 12 * struct.unpack_from(order + "H", tiff, first)[0]
        pointer = Entry.of(LONG, *struct.unpack_from(order + "I", tiff, end_of_first))
        second = read_directory(tiff, {_THUMBNAIL_START, _THUMBNAIL_LENGTH}, pointer)
        return tiff[second[_THUMBNAIL_START].numbers[0] :][: second[_THUMBNAIL_LENGTH].numbers[0]]
    except (struct.error, LookupError, TypeError):
        return b""


def write_directories(main: Directory, nested: dict[int, Directory], thumbnail: bytes = b"") -> bytes:
    """A little-endian TIFF header and `main`, which points to each of `nested` that is not empty."""
    nested = {tag: directory for tag, directory in nested.items() if directory}
    header = struct.pack("<2sHI", b"II", 42, 8)
    main, rest = main | dict.fromkeys(nested, Entry.of(LONG, 0)), b""
    end_of_main = 8 + len(_encode(main, 8))
    for tag, directory in nested.items():
        main[tag] = Entry.of(LONG, end_of_main + len(rest))
        rest += _encode(directory, end_of_main + len(rest))
    if not thumbnail:
        return header + _encode(main, 8) + rest
    start = end_of_main + len(rest)
    rest += thumbnail + bytes(len(thumbnail) % 2)
    second = {_THUMBNAIL_START: Entry.of(LONG, start), _THUMBNAIL_LENGTH: Entry.of(LONG, len(thumbnail))}
    second[_COMPRESSION] = Entry.of(SHORT, 6)  # JPEG
    return header + _encode(main, 8, following=end_of_main + len(rest)) + rest + _encode(second, 0)


def _encode(directory: Directory, start: int, following: int = 0) -> bytes:
    table, values = struct.pack("<H", len(directory)), b""
    values_start = start + 2 + 12 * len(directory) + 4
    for tag, entry in sorted(directory.items()):
        inline = entry.data
        if len(inline) > 4:
            inline = struct.pack("<I", values_start + len(values))
            values += entry.data + bytes(len(entry.data) % 2)
        count = len(entry.data) // struct.calcsize(_LAYOUTS[entry.type])
        table += struct.pack("<HHI4s", tag, entry.type, count, inline)
    return table + struct.pack("<I", following) + values
