"""The command lines that other tools give perf, and what those tools make of our recordings."""

import pathlib
import struct

import pytest

import synth
from recording import record


@pytest.mark.parametrize("flags", [("-o", "perf.data"), ("-g", "-o", "-")])
def test_no_extension_is_so_short_that_perf_warns(flags):
    piped = record(*flags, "true", text=False).stdout
    data = piped or pathlib.Path("perf.data").read_bytes()
    starts = [at for at, kind, _ in synth.walk(data) if kind == synth.EXTENSION]
    assert min(struct.unpack_from("<H", data, at + 6)[0] for at in starts) == 80
