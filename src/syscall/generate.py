#!/usr/bin/env python3
"""Turns the files in data/ into the C tables that tables.h declares.

Usage: generate.py DATA_FOLDER OUTPUT.c OUTPUT.h
"""

import json
import sys
from pathlib import Path
from typing import Dict, Iterator, List, Tuple

ARCHES = ["x86_64", "i386", "arm64", "arm", "ppc64", "riscv64"]
RAW_ARGUMENTS = [f"arg{index}:hex" for index in range(6)]
BANNER = "/* Written by generate.py from the files in data/. */"

Constants = Dict[str, List[str]]


def rows(path: Path) -> Iterator[List[str]]:
    for line in path.read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            yield line.split()


def split_arches(word: str) -> Tuple[str, List[str]]:
    """'name@a,b' gives the name and the architectures."""
    name, _, arches = word.partition("@")
    return name, arches.split(",") if arches else []


def arch_bits(arches: List[str]) -> str:
    return " | ".join(f"ARCH_BIT(ARCH_{arch.upper()})" for arch in arches) or "EVERY_ARCH"


def read_constants(path: Path) -> Constants:
    """The C rows of each set."""
    sets: Constants = {}
    current: List[str] = []
    mask = following = 0
    for words in rows(path):
        if words[0].startswith("["):
            current = sets.setdefault(words[0].strip("[]"), [])
            mask = int(words[1].rstrip("]"), 0) if len(words) > 1 else 0
            following = 0 if mask else 1
            continue
        for word in words:
            if word.startswith("/"):
                mask = int(word[1:] or "0", 0)
                continue
            word, arches = split_arches(word)
            name, _, stated = word.partition("=")
            value = int(stated, 0) if stated else following
            following = value + 1 if mask else value * 2
            current.append(f'{{{value:#x}, {mask or value:#x}, {arch_bits(arches)}, "{name}"}}')
    return sets


def array(declaration: str, items: List[str]) -> str:
    return f"{declaration}[] = {{\n" + "".join(f"    {item},\n" for item in items) + "};\n"


def constant_tables(sets: Constants) -> Iterator[str]:
    for name, items in sets.items():
        yield array(f"static const struct constant {name}_set", items)
    tables = [f"{{{name}_set, {len(items)}}}" for name, items in sets.items()]
    yield array("const struct constant_table syscall_constants", tables)


def argument_row(word: str, sets: Constants) -> str:
    name, kind = word.split(":")
    if kind in sets:
        return f'{{"{name}", SYSCALL_CONSTANTS, CONSTANTS_{kind.upper()}}}'
    return f'{{"{name}", SYSCALL_{kind.upper()}, 0}}'


def call_tables(folder: Path, sets: Constants) -> Iterator[str]:
    signatures: Dict[Tuple[str, str], List[str]] = {}
    for first, *words in rows(folder / "calls.txt"):
        name, arches = split_arches(first)
        signatures.update({(name, arch): words for arch in arches or [""]})

    indexes: Dict[Tuple[str, ...], int] = {}
    tables = []
    for arch in ARCHES:
        numbers = []
        for number, name in sorted(rows(folder / f"{arch}.txt"), key=lambda row: int(row[0])):
            words = signatures.get((name, arch), signatures.get((name, ""), RAW_ARGUMENTS))
            numbers.append(f"{{{number}, {indexes.setdefault((name, *words), len(indexes))}}}")
        yield array(f"static const struct number_row {arch}_numbers", numbers)
        tables.append(f"[ARCH_{arch.upper()}] = {{{arch}_numbers, {len(numbers)}}}")
    yield array("const struct number_table syscall_numbers", tables)

    arguments: List[str] = []
    calls = []
    for name, *words in indexes:
        words, result = (words[:-2], words[-1]) if "=" in words else (words, "long")
        place = f"arguments + {len(arguments)}, {len(words)}"
        calls.append(f'{{"{name}", {place}, SYSCALL_{result.upper()}}}')
        arguments += [argument_row(word, sets) for word in words]
    yield array("static const struct syscall_argument arguments", arguments)
    yield array("const struct syscall syscall_calls", calls)


def errno_tables(path: Path) -> Iterator[str]:
    items = []
    for first, name, *text in rows(path):
        number, arches = split_arches(first)
        items.append(f'{{{number}, {arch_bits(arches)}, "{name}", {json.dumps(" ".join(text))}}}')
    yield array("const struct errno_row syscall_errnos", items)
    yield f"const size_t syscall_errno_count = {len(items)};\n"


def main() -> None:
    folder, source, header = map(Path, sys.argv[1:])
    sets = read_constants(folder / "constants.txt")
    parts = [BANNER, '#include "syscall/tables.h"\n', *constant_tables(sets)]
    parts += [*call_tables(folder, sets), *errno_tables(folder / "errnos.txt")]
    source.write_text("\n".join(parts))
    names = "".join(f"    CONSTANTS_{name.upper()},\n" for name in sets)
    header.write_text(f"{BANNER}\n#pragma once\n\nenum constant_set {{\n{names}}};\n")


if __name__ == "__main__":
    main()
