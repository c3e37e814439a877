"""Writing a figure's pixels as a PNG file.

Pillow tries every filter on every row, which takes as long as drawing the figure. Figures are mostly
runs of one colour, so the difference from the row above, packed by run length, makes a file a fifth
larger in a third of the time.
"""

import struct
import zlib

import numpy as np

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_UP_FILTER, _RGBA = 2, 6
_ROWS_AT_ONCE = 32
_INCHES_IN_A_METRE = 1 / 0.0254


def encode_png(pixels: np.ndarray, dpi: float) -> bytes:
    """Return the file of (height, width, 4) bytes of red, green, blue and opacity."""
    height, width, _ = pixels.shape
    rows = pixels.reshape(height, -1)
    packer, packed = zlib.compressobj(1, strategy=zlib.Z_RLE), []
    for start in range(0, height, _ROWS_AT_ONCE):
        block = rows[start : start + _ROWS_AT_ONCE]
        filtered = np.empty((len(block), 1 + 4 * width), np.uint8)
        filtered[:, 0] = _UP_FILTER
        filtered[0, 1:] = block[0] - rows[start - 1] if start else block[0]
        np.subtract(block[1:], block[:-1], out=filtered[1:, 1:])
        packed.append(packer.compress(filtered.data))
    per_metre = round(dpi * _INCHES_IN_A_METRE)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 8, _RGBA, 0, 0, 0),
        b"pHYs": struct.pack(">IIB", per_metre, per_metre, 1),
        b"IDAT": b"".join([*packed, packer.flush()]),
        b"IEND": b"",
    }
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )
