"""Joins the files of page/ into one document, as a C file.

Usage: embed.py PAGE_FOLDER OUTPUT.c DEPFILE

The scripts are ES modules, in a subset that needs no bundler: `import { a, b } from "./x.js";`
without renaming, and `export` before a function, a class or a const. Comments and indentation are
left out, so no string may span lines or look like a comment.
"""

import base64
import hashlib
import pathlib
import re
import sys

IMPORT = re.compile(r'^import \{[\w\s,]+\} from "\./([\w.]+)";\n', re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)
LINKED_STYLE = re.compile(r'<link rel="stylesheet" href="([\w.]+)" />\s*')
COMMENT = re.compile(r"/\*\*.*?\*/|^ */\*.*?\*/|^ *//[^\n]*", re.MULTILINE | re.DOTALL)
SCRIPT_TAG = '<script type="module" src="main.js"></script>'


class Page:
    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self.files: list[pathlib.Path] = []
        self.modules: dict[str, str] = {}
        self.exports: set[str] = set()

    def read(self, name: str) -> str:
        self.files.append(self.folder / name)
        return self.files[-1].read_text(encoding="utf-8")

    def add_module(self, name: str, importers: tuple[str, ...] = ()) -> None:
        """Each module becomes a function, after those that it imports."""
        if name in importers:
            sys.exit(f"{name} imports itself through {', '.join(importers)}")
        if name in self.modules:
            return
        text = self.read(name)
        for imported in IMPORT.findall(text):
            self.add_module(imported, (*importers, name))
        exports = [word for _, word in EXPORT.findall(text)]
        if repeated := self.exports.intersection(exports):
            sys.exit(f"{name}: another module also exports {', '.join(sorted(repeated))}")
        self.exports.update(exports)
        body = EXPORT.sub(r"\1", IMPORT.sub("", text))
        if re.search(r"^(import|export)\b|</script|<!--", body, re.MULTILINE | re.IGNORECASE):
            sys.exit(f"{name}: has an import, an export or markup that cannot be embedded")
        names = "{ " + ", ".join(exports) + " }"
        self.modules[name] = f"const {names} = (() => {{\n{body}return {names};\n}})();\n"

    def halves(self) -> tuple[str, str]:
        markup = self.read("index.html")
        style = compact("".join(self.read(name) for name in LINKED_STYLE.findall(markup)))
        self.add_module("main.js")
        script = compact("".join(self.modules.values()))
        markup = LINKED_STYLE.sub("", markup)
        markup = markup.replace("STYLE_DIGEST", digest(style))
        markup = markup.replace("SCRIPT_DIGEST", digest(script))
        start, end = markup.replace("</head>", f"<style>{style}</style></head>").split(SCRIPT_TAG)
        return start, f'<script type="module">{script}</script>{end}'


def compact(text: str) -> str:
    lines = (line.strip() for line in COMMENT.sub("", text).splitlines())
    return "\n".join(line for line in lines if line)


def digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def c_string(name: str, text: str) -> str:
    def escape(byte: int) -> str:
        return chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"

    lines = ("".join(map(escape, line)) for line in text.encode().splitlines(keepends=True))
    return f"const char {name}[] =\n" + "\n".join(f'    "{line}"' for line in lines) + ";\n"


def main() -> None:
    folder, output, depfile = map(pathlib.Path, sys.argv[1:])
    page = Page(folder)
    start, end = page.halves()
    strings = c_string("web_page_start", start) + c_string("web_page_end", end)
    output.write_text('#include "web/assets.h"\n' + strings)
    inputs = " ".join(str(path).replace(" ", "\\ ") for path in page.files)
    depfile.write_text(f"{output}: {inputs}\n")


if __name__ == "__main__":
    main()
