#!/usr/bin/env python3
"""Turns the files in data/ into the C tables that tables.h declares.

Usage: generate.py DATA_FOLDER OUTPUT.c OUTPUT.h
"""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, Iterator, List, Tuple

ARCHES = ["x86_64", "i386", "arm64", "arm", "ppc64", "riscv64"]
RAW_ARGUMENTS = [f"arg{index}:hex" for index in range(6)]
BANNER = "/* Written by generate.py from the files in data/. */"

NARROW_ARCHES = ["i386", "arm"]

MEMBER = re.compile(
    r"(?P<filled>>?)(?P<name>\w*):(?P<sides>[<>!*]*)(?P<kind>\w+)(/(?P<size>\d+))?"
    r"(\[(?P<pointed>\*?)(?P<count>\w*)(?P<by_result>=?)\])?"
    r"(\?(?P<operations>[\d,]+))?(\+(?P<offset>\d+))?"
)
SIDES = {"<": "SIDE_ENTRY", ">": "SIDE_SUCCESS", "!": "SIDE_INTERRUPTION"}
FLOWS = ["source", "sink"]
WORD_KINDS = ["long", "size", "hex", "limit", "handler"]

Constants = Dict[str, List[str]]
Rows = Dict[Tuple[str, str], List[str]]  # by name and architecture, which may be ""


@dataclass
class Kinds:
    """The names that a kind may have, beside those of enum syscall_kind."""

    sets: Constants
    structures: List[str]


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


def enum(tag: str, prefix: str, names: List[str]) -> str:
    return f"\nenum {tag} {{\n" + "".join(f"    {prefix}_{n.upper()},\n" for n in names) + "};\n"


def constant_tables(sets: Constants) -> Iterator[str]:
    for name, items in sets.items():
        yield array(f"static const struct constant {name}_set", items)
    tables = [f"{{{name}_set, {len(items)}}}" for name, items in sets.items()]
    yield array("const struct constant_table syscall_constants", tables)


def read_rows(path: Path) -> Rows:
    found: Rows = {}
    for first, *words in rows(path):
        name, arches = split_arches(first)
        found.update({(name, arch): words for arch in arches or [""]})
    return found


def parse_member(word: str) -> Dict[str, str]:
    match = MEMBER.fullmatch(word)
    if not match:
        sys.exit(f"generate.py: cannot read '{word}'")
    return match.groupdict("")


def member_row(word: str, siblings: List[str], kinds: Kinds, *more: str) -> str:
    """The struct syscall_argument of an argument or a field."""
    member = parse_member(word)
    kind, sides = member["kind"], member["sides"]
    parts = [f'"{member["name"]}"']
    if kind in kinds.sets:
        parts += ["SYSCALL_CONSTANTS", f"CONSTANTS_{kind.upper()}"]
    elif kind in kinds.structures:
        parts += ["SYSCALL_STRUCTURE", f"STRUCTURE_{kind.upper()}"]
    elif kind in FLOWS:
        parts += ["SYSCALL_FD", f".flow = FLOW_{kind.upper()}"]
    else:
        parts.append(f"SYSCALL_{kind.upper()}")
    if kind in ["fd", *FLOWS]:
        sides = sides or "<"
    elif sides:
        parts.append(".is_pointer = true")
    if sides.strip("*"):
        parts.append(".copy.sides = " + " | ".join(SIDES[side] for side in sides))
    if member["count"]:
        index = [each.split(":")[0] for each in siblings].index(member["count"])
        source = "COUNT_POINTED" if member["pointed"] else "COUNT_GIVEN"
        parts.append(f".copy.source = {source}, .copy.index = {index}")
    if member["by_result"]:
        parts.append(".copy.by_result = true")
    if member["operations"]:
        bits = sum(1 << int(each) for each in member["operations"].split(","))
        parts.append(f".copy.operations = {bits:#x}")
    if member["filled"]:
        parts.append(".is_filled = true")
    return "{" + ", ".join([*parts, *more]) + "}"


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def lay_out(words: List[str], kinds: Kinds, sizes: Dict[str, int], width: int) -> Iterator[
    Tuple[str, int, int]
]:
    """The row, the end and the alignment of each word. `width` is that of a long."""
    end = 0
    for word in words:
        if ":" not in word:
            end = round_up(end, width) if word == "|" else end + int(word[1:])
            yield "", end, 1
            continue
        field = parse_member(word)
        if field["sides"] or field["kind"] in WORD_KINDS:
            size = int(field["size"] or width)
        else:
            size = int(field["size"] or sizes.get(field["kind"], 4))
        alignment = 1 if field["offset"] else min(size, width)
        offset = int(field["offset"] or round_up(end, alignment))
        end = offset + size
        yield member_row(word, words, kinds, f".offset = {offset}, .size = {size}"), end, alignment


def structure_tables(structures: Rows, kinds: Kinds) -> Iterator[str]:
    places: Dict[Tuple[str, ...], int] = {}  # architectures share what they lay out alike
    fields: List[str] = []
    tables = []
    for arch in ARCHES:
        sizes = {"signals": 8}
        items = []
        for name in kinds.structures:
            words = structures.get((name, arch), structures[name, ""])
            laid = list(lay_out(words, kinds, sizes, 4 if arch in NARROW_ARCHES else 8))
            own = tuple(row for row, _, _ in laid if row)
            sizes[name] = round_up(laid[-1][1], max(alignment for _, _, alignment in laid))
            if own not in places:
                places[own] = len(fields)
                fields += own
            items.append(f"{{fields + {places[own]}, {len(own)}, {sizes[name]}}}")
        tables.append(f"[ARCH_{arch.upper()}] = {{{', '.join(items)}}}")
    yield array("static const struct syscall_argument fields", fields)
    yield "const struct structure syscall_structures[][STRUCTURE_COUNT] = {"
    yield ",\n".join(tables) + "};\n"


def call_tables(folder: Path, kinds: Kinds) -> Iterator[str]:
    signatures = read_rows(folder / "calls.txt")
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
        arguments += [member_row(word, words, kinds) for word in words]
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
    structures = read_rows(folder / "structures.txt")
    kinds = Kinds(sets, [name for name, arch in structures if not arch])
    parts = [BANNER, '#include "syscall/tables.h"\n', *constant_tables(sets)]
    parts += [*structure_tables(structures, kinds), *call_tables(folder, kinds)]
    source.write_text("\n".join([*parts, *errno_tables(folder / "errnos.txt")]))
    enums = enum("constant_set", "CONSTANTS", list(sets))
    enums += enum("structure_name", "STRUCTURE", [*kinds.structures, "count"])
    header.write_text(f"{BANNER}\n#pragma once\n{enums}")


if __name__ == "__main__":
    main()
