"""Makes a C string of the flame graph's script.

Usage: embed_script.py SCRIPT.js OUTPUT.c
"""

import pathlib
import sys


def escape(byte: int) -> str:
    return chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"


def main() -> None:
    script, output = map(pathlib.Path, sys.argv[1:])
    text = script.read_bytes()
    if b"]]>" in text:
        sys.exit(f"{script}: ]]> would end the CDATA section that holds it")
    lines = "".join(f'"{"".join(map(escape, line))}"\n' for line in text.splitlines(keepends=True))
    output.write_text(f'#include "export/svg_script.h"\nconst char svg_script[] =\n{lines};\n')


if __name__ == "__main__":
    main()
