"""Exports name a program without its arguments."""

import base64
import json
import pathlib
import re
import struct
import zlib

import pytest

from support import stint
from synth import FEATURE, Synth, address, padded, tracepoint

COMMAND_LINE = 11


def encoded(synth, line):
    return synth.pack("I", len(line.split())) + b"".join(map(synth.string, line.split()))


def write(line):
    synth = Synth()
    records = synth.process(1, "app", ["main"]), synth.sample(5, 1, address(0))
    synth.write(*records, features={COMMAND_LINE: encoded(synth, line)})


def exported_line(*flags):
    return " ".join(json.loads(stint("export", "perf-json", *flags).stdout)["headers"]["cmdline"])


@pytest.mark.parametrize(
    "kept, hidden",
    [
        ("stint record -g -o x.data -- ./app", "--token=7 -- more"),
        ("stint record -gF 99 --call-graph fp ./app", "-e token -- more"),
        ("stint --buildid-dir record record -qo x -z --switch-output app", "token"),
        ("stint record -ecycles app", "token"),
        ("stint record -- -odd", "token"),
        ("stint record record", "record token"),
        ("stint trace record -e read -F maj -i app", "token"),
        ("stint spans --by comm -s total --save x --locks app", "token"),
        ("stint record -p 12 -g", ""),
        ("/usr/bin/perf record -j any -r 1 -Ip app", "token"),
        ("perf sched record -o x app", "token"),
        ("perf mem record -p app", "token"),
        ("perf record --of-the-future 3", "app token"),
        ("perf-record app", "token"),
    ],
)
def test_the_command_line_ends_at_the_program(kept, hidden):
    write(f"{kept} {hidden}")
    assert exported_line() == kept
    assert exported_line("--arguments") == f"{kept} {hidden}".strip()


def test_every_value_of_a_recording_command_is_passed_over():
    for command in ("record", "trace record", "spans"):
        text = stint(*command.split(), "--help").stdout
        rows = re.findall(r"^ +((?:-[-\w]+, )*-[-\w]+) [A-Z\[]\S*(?:  |$)", text, re.M)
        flags = {flag for row in rows for flag in row.split(", ")}
        assert "--mmap-pages" in flags
        kept = f"stint {command} {' '.join(f'{flag} x' for flag in sorted(flags))} app"
        write(f"{kept} token")
        assert exported_line() == kept


def page_description(*flags):
    page = stint("export", "html", *flags).stdout
    return zlib.decompress(base64.b64decode(re.search(r'id="description">([^<]*)', page)[1]))


def test_only_the_recording_and_those_who_ask_keep_the_arguments():
    stint("record", "-N", "true", "--token=7")
    assert "true --token=7" in stint("report", "--header-only").stdout
    assert b'"true"]' in page_description() and b"token" not in page_description()
    assert b"--token=7" in page_description("--arguments")
    for flags in ((), ("--arguments",)):
        stint("data", "convert", "--to-json", "out.json", *flags)
        assert ("--token=7" in pathlib.Path("out.json").read_text()) == bool(flags)


def test_a_command_line_late_in_a_pipe_is_not_exported():
    synth = Synth()
    line = synth.words([COMMAND_LINE]) + padded(encoded(synth, "perf record app token"))
    synth.write_pipe(synth.sample(5, 1, address(0)), synth.record(FEATURE, line))
    assert b"token" not in page_description()


@pytest.mark.parametrize("name", ["jsonl", "csv", "chrome", "ctf"])
def test_fields_that_hold_arguments_are_empty(name):
    fields = [(b"char filename[8]", 8), (b"__data_loc char[] __argv_val", 4)]
    synth = Synth(tracepoint(b"made:exec", fields))
    raw = b"/bin/app" + struct.pack("<HH", 12, 6) + b"token\0"
    synth.write_pipe(synth.sample(5, 1, address(0), raw=raw))
    for out, flags in (("plain", ()), ("whole", ("--arguments",))):
        stint("export", name, "-o", out, *flags)
        files = pathlib.Path(out).iterdir() if name == "ctf" else [pathlib.Path(out)]
        data = b"".join(file.read_bytes() for file in files)
        assert b"/bin/app" in data and (b"token" in data) == bool(flags)
