"""File format detection. The submodules decode the formats; this module imports none of them."""

import re

HEADER_LENGTH = 256

# The first match wins: camera raw files share TIFF's signature, and AVIF shares HEIC's brands.
_SIGNATURES = {
    "raw": (
        rb"(II\*\0|MM\0\*)....(CR\x02\0|\xba\xb0\xac\xbb|IIII.waR|MMMMRaw)"  # CR2, EOS-1D, IIQ
        rb"|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|....ftypcrx "  # ORF, RW2, RAF, CR3
    ),
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n\x1a\n",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "avif": rb"....ftyp(....)*avi[fs]",
    "heic": rb"....ftyp(....)*(mif1|msf1|hei[cx]|hev[cx])",
    "webp": rb"RIFF....WEBP",
    "gif": rb"GIF8[79]a",
    "bmp": rb"BM.{12}[\x0c-\x7c]\0",
    "ppm": rb"P[1-6f]\s",
}


def detect_format(header: bytes) -> str | None:
    """Return the format, such as `jpeg`, of a file from its first `HEADER_LENGTH` bytes."""
    matches = (name for name, regex in _SIGNATURES.items() if re.match(regex, header, re.DOTALL))
    return next(matches, None)
