"""Writes perf.data files whose answers are known. Records are bytes, joined in any order."""

import dataclasses
import itertools
import pathlib
import struct

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD = (1 << bit for bit in range(9))
RAW, BRANCHES, WEIGHT, IDENTIFIER = 1 << 10, 1 << 11, 1 << 14, 1 << 16
DATA_SRC, CGROUP, WEIGHT_STRUCT = 1 << 15, 1 << 21, 1 << 24
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
READ_ID, READ_GROUP, READ_LOST = 4, 8, 16
FREQUENCY, SAMPLE_ID_ALL, BACKWARD, DEFER_CALLCHAIN = 1 << 10, 1 << 18, 1 << 27, 1 << 38
CONTEXT_SWITCH = 1 << 26
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = (2**64 - n for n in (128, 512, 640))
LOST, COMM, EXIT, THROTTLE, FORK, SAMPLE, MMAP2, DEFERRED = 2, 3, 4, 5, 7, 9, 10, 22
ATTR, EXTENSION, ROUND, AUXTRACE, UPDATE, COMPRESSED, COMPRESSED2 = 64, 65, 68, 71, 78, 81, 83
MMAP, SWITCH, CGROUP_PATH, TRACING_DATA, FEATURE = 1, 14, 19, 66, 80
DIR_FORMAT, CLOCK_DATA = 24, 29
HOSTNAME, RELEASE, VERSION, ARCH, EVENT_DESC, GROUP_DESC, SAMPLE_TIME = 3, 4, 5, 6, 12, 17, 21
MAGIC = 0x32454C4946524550
EXTENSION_MAGIC = b"stint\xd1\x7e\xe5"
CODE, FUNCTION_SIZE = 0x10000000, 0x100
ZSTD_BLOCK = 1 << 17


@dataclasses.dataclass
class Event:
    name: str = "cpu-clock"
    fields: int = USUAL
    read_format: int = 0
    flags: int = SAMPLE_ID_ALL
    config: int = 0
    format: bytes = b""
    rate: int = 1000


_tracepoint_ids = itertools.count(1)


def tracepoint(name, fields):
    """An event for pipes. `name` is bytes; `fields` are (declaration, size), one after another."""
    number = next(_tracepoint_ids)
    system, short = name.split(b":", 1)
    text, offset = b"name: %s\nID: %d\nformat:\n" % (short, number), 0
    for declaration, size in fields:
        row = (declaration, offset, size, not declaration.startswith(b"unsigned"))
        text += b"\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n" % row
        offset += size
    text += b'\nprint fmt: ""\n'
    entry = system + b"\0" + struct.pack("<IQ", 1, len(text)) + text
    return Event(name, USUAL | RAW, config=number, format=entry, rate=1)


def padded(text):
    data = text if isinstance(text, bytes) else text.encode()
    return data + bytes(8 - len(data) % 8)


def address(function, offset=0x10):
    """An address in the function that has this index in Synth.process."""
    return CODE + function * FUNCTION_SIZE + offset


def zstd_stream(data=b"", repeats=0):
    """An unfinished frame, as perf writes. It stores `data`, then `repeats` blocks of 0x08."""
    stream = [b"\x28\xb5\x2f\xfd\x00\x38"]
    for at in range(0, len(data), ZSTD_BLOCK):
        block = data[at : at + ZSTD_BLOCK]
        stream += [(len(block) << 3).to_bytes(3, "little"), block]
    return b"".join(stream) + ((ZSTD_BLOCK << 3 | 2).to_bytes(3, "little") + b"\x08") * repeats


class Synth:
    """The event with index N has the id N + 1."""

    def __init__(self, *events, order="<"):
        self.events = events or (Event(),)
        self.order = order

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def chosen(self, event, *parts):
        return b"".join(data for bit, data in parts if self.events[event].fields & bit)

    def side(self, kind, body, time, pid, tid, misc=0, cpu=0):
        trailer = self.chosen(
            0,
            (TID, self.pack("ii", pid, tid)),
            (TIME, self.pack("Q", time)),
            (ID, self.pack("Q", 1)),
            (CPU, self.pack("II", cpu, 0)),
            (IDENTIFIER, self.pack("Q", 1)),
        )
        has_trailer = self.events[0].flags & SAMPLE_ID_ALL
        return self.record(kind, body + (trailer if has_trailer else b""), misc)

    def sample(self, time, pid, ip, *, tid=None, cpu=0, period=1, event=0, **rest):
        """Also takes `chain` (whole), `counters` and `branches` (as words), `raw`, `addr`,
        `weight`, `data_src`, `cgroup` and `mode`."""
        chain, raw = rest.get("chain", ()), rest.get("raw", b"")
        raw += bytes(-(len(raw) + 4) % 8)
        body = self.chosen(
            event,
            (IDENTIFIER, self.pack("Q", event + 1)),
            (IP, self.pack("Q", ip)),
            (TID, self.pack("ii", pid, pid if tid is None else tid)),
            (TIME, self.pack("Q", time)),
            (ADDR, self.pack("Q", rest.get("addr", 0))),
            (ID, self.pack("Q", event + 1)),
            (CPU, self.pack("II", cpu, 0)),
            (PERIOD, self.pack("Q", period)),
            (READ, self.words(rest.get("counters", ()))),
            (CALLCHAIN, self.words([len(chain), *chain])),
            (RAW, self.pack("I", len(raw)) + raw),
            (BRANCHES, self.words(rest.get("branches", [0]))),
            (WEIGHT | WEIGHT_STRUCT, self.pack("Q", rest.get("weight", 0))),
            (DATA_SRC, self.pack("Q", rest.get("data_src", 0))),
            (CGROUP, self.pack("Q", rest.get("cgroup", 0))),
        )
        return self.record(SAMPLE, body, rest.get("mode", USER))

    def stack(self, time, pid, functions, **options):
        """A sample in the first of these functions, which the second called, and so on."""
        chain = [address(function) for function in functions]
        return self.sample(time, pid, chain[0], chain=[CONTEXT_USER, *chain], **options)

    def comm(self, time, pid, name, tid=None, is_exec=False):
        tid = pid if tid is None else tid
        body = self.pack("ii", pid, tid) + padded(name)
        return self.side(COMM, body, time, pid, tid, is_exec << 13)

    def fork(self, time, parent, pid, tid=None, kind=FORK):
        body = self.pack("iiiiQ", pid, parent, pid if tid is None else tid, parent, time)
        return self.side(kind, body, time, parent, parent)

    def exit(self, time, pid):
        return self.fork(time, pid, pid, kind=EXIT)

    def mmap(self, time, pid, path, start=CODE, size=1 << 24):
        body = self.pack("iiQQQIIQQII", pid, pid, start, size, 0, 0, 0, 0, 0, 5, 2) + padded(path)
        return self.side(MMAP2, body, time, pid, pid, USER)

    def short_mmap(self, pid, path, start, size, offset=0, misc=USER):
        """The older form of a mapping, from the start of the recording."""
        body = self.pack("iiQQQ", pid, pid, start, size, offset) + padded(path)
        return self.side(MMAP, body, 0, pid, pid, misc)

    def switch(self, time, pid, tid, is_out):
        return self.side(SWITCH, b"", time, pid, tid, is_out << 13)

    def cgroup(self, number, path):
        return self.side(CGROUP_PATH, self.words([number]) + padded(path), 0, 0, 0)

    def lost(self, time, count, cpu=0):
        return self.side(LOST, self.words([1, count]), time, 0, 0, cpu=cpu)

    def deferred(self, time, pid, cookie, chain):
        return self.side(DEFERRED, self.words([cookie, len(chain), *chain]), time, pid, pid)

    def round(self):
        return self.record(ROUND)

    def extension(self, kind, payload):
        head = EXTENSION_MAGIC + self.pack("HHI", 1, kind, len(payload))
        return self.record(EXTENSION, head + payload + bytes(-len(payload) % 8))

    def jit_map(self, pid, text):
        """A perf map inside the recording, as stint keeps it."""
        records = []
        for at in range(0, len(text), 16000):
            records.append(self.extension(5, self.pack("II", pid, 0) + text[at : at + 16000]))
        return b"".join(records)

    def process(self, pid, name, functions=()):
        """A process that has these functions from the start, and needs no file."""
        text = b"".join(
            b"%x %x %s\n" % (address(index, 0), FUNCTION_SIZE, padded(function).rstrip(b"\0"))
            for index, function in enumerate(functions)
        )
        return self.comm(0, pid, name) + self.mmap(0, pid, "//anon") + self.jit_map(pid, text)

    def compressed(self, stream, piece=1000, kind=COMPRESSED):
        """A zstd stream in records, cut without regard to the records in it."""
        records = []
        for at in range(0, len(stream), piece):
            part = stream[at : at + piece]
            if kind == COMPRESSED2:
                part = self.pack("Q", len(part)) + part + bytes(-len(part) % 8)
            records.append(self.record(kind, part))
        return b"".join(records)

    def attr(self, event):
        flags = event.flags
        if self.order == ">":  # Bit fields then start at the top bit.
            flags = int(f"{flags:064b}"[::-1], 2)
        kind = 2 if event.format else 1
        values = (kind, 128, event.config, event.rate, event.fields, event.read_format, flags)
        return self.pack("IIQQQQQ", *values).ljust(128, b"\0")

    def string(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def tracing_data(self):
        """It states its own byte order."""
        formats = [event.format for event in self.events if event.format]
        if not formats:
            return b""
        data = b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", 4096)
        data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
        data = padded(data + struct.pack("<II", 0, len(formats)) + b"".join(formats) + bytes(16))
        return self.record(TRACING_DATA, self.pack("II", len(data), 0)) + data

    def pipe(self, *records, features=None):
        head = [self.words([MAGIC, 16])]
        for feature, contents in (features or {}).items():
            head.append(self.record(FEATURE, self.words([feature]) + padded(contents)))
        for number, event in enumerate(self.events, 1):
            head.append(self.record(ATTR, self.attr(event) + self.words([number])))
            head.append(self.record(UPDATE, self.words([2, number]) + padded(event.name)))
        return b"".join([*head, self.tracing_data(), *records])

    def file(self, *records, features=None):
        count, data = len(self.events), b"".join(records)
        attrs, names = [], [self.pack("II", count, 128)]
        for number, event in enumerate(self.events, 1):
            attr = self.attr(event)
            attrs.append(attr + self.words([96 + 8 * number, 8]))
            names += [attr, self.pack("I", 1), self.string(event.name), self.words([number])]
        features = dict(sorted({EVENT_DESC: b"".join(names), **(features or {})}.items()))
        attrs_at = 104 + 8 * count
        data_at = attrs_at + 144 * count
        places, at = [], data_at + len(data) + 16 * len(features)
        for contents in features.values():
            places += [at, len(contents)]
            at += len(contents)
        bits = sum(1 << feature for feature in features)
        header = [MAGIC, 104, 144, attrs_at, 144 * count, data_at, len(data), 0, 0, bits, 0, 0, 0]
        head = self.words([*header, *range(1, count + 1)])
        return b"".join([head, *attrs, data, self.words(places), *features.values()])

    def write(self, *records, path="perf.data", **options):
        pathlib.Path(path).write_bytes(self.file(*records, **options))
        return path

    def write_pipe(self, *records, arch="x86_64", release="6.1.0"):
        features = {RELEASE: self.string(release), ARCH: self.string(arch)}
        pathlib.Path("perf.data").write_bytes(self.pipe(*records, features=features))


def walk(data):
    """(position, type, size) of each record of a whole little-endian recording."""
    at, end = 16, len(data)
    if struct.unpack_from("<Q", data, 8) != (16,):
        at, size = struct.unpack_from("<QQ", data, 40)
        end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        yield at, kind, size
        at += size + (struct.unpack_from("<I", data, at + 8)[0] if kind == 66 else 0)
