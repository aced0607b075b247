"""Small recordings in perf's pipe format, for what no recorder here would write."""

import pathlib
import struct

IP, TID, TIME, CPU, PERIOD, RAW, IDENTIFIER = 1, 2, 4, 128, 256, 1024, 65536
KERNEL, USER = 1, 2


def padded(data):
    return data + bytes(8 - len(data) % 8)


class Handmade:
    def __init__(self, arch="x86_64", release="6.1.0"):
        self._head, self._body, self._formats, self._events = [], [], [], 0
        for feature, text in ((4, release), (6, arch)):
            value = padded(text.encode()) + bytes(4)
            self._add(self._head, 80, struct.pack("<QI", feature, len(value)) + value)

    @staticmethod
    def _add(part, kind, data, misc=0):
        part.append(struct.pack("<IHH", kind, misc, 8 + len(data)) + data)

    def event(self, name=b"cpu-clock", fields=None, software=0, raw=False):
        """Gives its id. `fields` are a tracepoint's, as (declaration, size), one after another."""
        self._events += 1
        number = self._events
        layout = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
        layout |= RAW if raw or fields is not None else 0
        kind, config = (1, software) if fields is None else (2, number)
        attr = struct.pack("<IIQQQQQ", kind, 64, config, 1, layout, 0, 1 << 18) + bytes(16)
        self._add(self._head, 64, attr + struct.pack("<Q", number))
        self._add(self._head, 78, struct.pack("<QQ", 2, number) + padded(name))
        if fields is not None:
            system, short = name.split(b":", 1)
            text, offset = b"name: %s\nID: %d\nformat:\n" % (short, number), 0
            for declaration, size in fields:
                row = (declaration, offset, size, not declaration.startswith(b"unsigned"))
                text += b"\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n" % row
                offset += size
            text += b'\nprint fmt: ""\n'
            self._formats.append(system + b"\0" + struct.pack("<IQ", 1, len(text)) + text)
        return number

    def sample(self, event, time, ip=0, pid=7, cpu=0, raw=None, mode=USER, period=1):
        data = struct.pack("<QQiiQQQ", event, ip, pid, pid, time, cpu, period)
        if raw is not None:
            raw += bytes(-(len(raw) + 4) % 8)
            data += struct.pack("<I", len(raw)) + raw
        self._add(self._body, 9, data, mode)

    def _side(self, kind, data, time=0, cpu=0, pid=7, misc=0):
        self._add(self._body, kind, data + struct.pack("<iiQQQ", pid, pid, time, cpu, 1), misc)

    def comm(self, name, pid=7):
        self._side(3, struct.pack("<ii", pid, pid) + padded(name), pid=pid)

    def mmap(self, path, start, size, offset=0, pid=7, mode=USER):
        data = struct.pack("<iiQQQ", pid, pid, start, size, offset) + padded(str(path).encode())
        self._side(1, data, pid=pid, misc=mode)

    def lost(self, count, time, cpu):
        self._side(2, struct.pack("<QQ", 1, count), time, cpu)

    def write(self, path="perf.data"):
        head = list(self._head)
        if self._formats:
            data = b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", 4096)
            data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
            data += struct.pack("<II", 0, len(self._formats)) + b"".join(self._formats) + bytes(16)
            self._add(head, 66, struct.pack("<II", len(padded(data)), 0))
            head.append(padded(data))
        pathlib.Path(path).write_bytes(b"".join([b"PERFILE2\x10" + bytes(7), *head, *self._body]))
