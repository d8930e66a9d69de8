"""Encodings and whitespace with which editors save the same text file."""

FILE_VARIANTS = {
    "utf-8": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf-bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "extra-whitespace": lambda text: text.replace("\n", " \t\n  ").replace("=", " = ").encode(),
    "no-final-newline": lambda text: text.rstrip().encode(),
}
