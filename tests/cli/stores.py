"""A real ClickHouse server, and a stand-in for Pyroscope. Both listen on loopback."""

import collections
import contextlib
import gzip
import http.server
import pathlib
import re
import socket
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request

PASSWORD = "s3cret: word"
# A far time zone shows any date that depends on the server's.
CONFIG = """<yandex>
  <logger><level>warning</level><log>{folder}/server.log</log></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{port}</http_port>
  <path>{folder}/data/</path>
  <users_config>users.xml</users_config>
  <timezone>Pacific/Auckland</timezone>
  <mark_cache_size>67108864</mark_cache_size>
  <keep_alive_timeout>1</keep_alive_timeout>
</yandex>"""
USER = """<{0}><password>{1}</password><profile>{2}</profile><quota>default</quota>
  <networks><ip>127.0.0.1</ip></networks></{0}>"""
USERS = f"""<yandex>
  <profiles><default/><reading><readonly>1</readonly></reading></profiles>
  <quotas><default/></quotas>
  <users>
    {USER.format("default", "", "default")}
    {USER.format("writer", PASSWORD, "default")}
    {USER.format("reader", PASSWORD, "reading")}
  </users>
</yandex>"""
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class ClickHouse:
    def __init__(self, folder):
        self.folder, self.port = pathlib.Path(folder), free_port()
        self.url = f"clickhouse+http://127.0.0.1:{self.port}"
        (self.folder / "config.xml").write_text(CONFIG.format(folder=folder, port=self.port))
        (self.folder / "users.xml").write_text(USERS)

    def __enter__(self):
        words = ["clickhouse-server", f"--config-file={self.folder}/config.xml"]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        self.process = subprocess.Popen(words, cwd=self.folder, **quiet)
        while self.process.poll() is None:
            with contextlib.suppress(OSError):
                return self.sql("SELECT 1") and self
            time.sleep(0.1)
        raise RuntimeError(f"ClickHouse did not start; see {self.folder}/server.log")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def sql(self, statement, database="default"):
        address = f"http://127.0.0.1:{self.port}/?database={database}"
        try:
            return DIRECT.open(address, statement.encode()).read().decode().rstrip("\n")
        except urllib.error.HTTPError as error:
            raise RuntimeError(error.read().decode()) from None


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def message(data):
    """The lists of a protocol buffer's values, by field."""
    fields, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        if tag & 7 == 2:
            value, at = data[slice(at, at + value)], at + value
        fields[tag >> 3].append(value)
    return fields


def packed(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


class Refusal(Exception):
    pass


def require(condition, status, reason):
    if not condition:
        raise Refusal(status, reason)


Sample = collections.namedtuple("Sample", "service labels type stack count weight")


def ingest(query, body):
    """The time and the samples of a request, if it keeps to the rules and default limits."""
    name = re.fullmatch(r"([\w./-]+)\{([^{}]*)\}", query["name"], re.ASCII)
    require(name and query["format"] == "pprof", 400, "a bad name")
    require(int(query["from"]) < int(query["until"]), 400, "a bad time")
    series = dict(pair.split("=") for pair in name[2].split(",") if pair)
    plain = gzip.decompress(body)
    require(len(plain) <= 4 << 20, 413, "the profile is too large")
    profile = message(plain)
    strings = [text.decode() for text in profile[6]]
    require(-600 < time.time() - profile[9][0] / 1e9 < 3600, 422, "outside the ingestion window")
    require(len(profile[2]) <= 16000, 422, "too many samples")
    kind = strings[message(profile[1][-1])[1][0]]
    functions = {each[1][0]: strings[sum(each[2])] for each in map(message, profile[5])}
    names = {each[1][0]: functions[message(each[4][0])[1][0]] for each in map(message, profile[4])}
    samples = []
    for each in map(message, profile[2]):
        labels = {strings[label[1][0]]: strings[label[2][0]] for label in map(message, each[3])}
        labels.update(series)
        require(all(re.fullmatch(r"[\w.]+", key, re.ASCII) for key in labels), 400, "a bad label")
        require(len(labels) <= 30, 422, "too many labels")
        stack = tuple(names[location] for location in packed(each[1][0]))[::-1]
        require(len(stack) <= 1000, 422, "too deep")
        samples.append(Sample(name[1], labels, kind, stack, *packed(each[2][0])))
    return profile[9][0], samples


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, text=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def do_GET(self):
        self.answer(200 if self.path.endswith("/ready") else 404)

    def do_POST(self):
        self.server.requests.append(self)
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.respond(self)


class Server(http.server.ThreadingHTTPServer):
    """respond(request) answers each POST. `tls` is an ssl.SSLContext."""

    def __init__(self, kind, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.url = f"{kind}+http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on purpose."""


class Pyroscope(Server):
    """Each of `script` decides one request: a status, or a function that answers after the profile
    is stored. Later ones get `usual`."""

    def __init__(self, *script, usual=200, **options):
        super().__init__("pyroscope", **options)
        self.script, self.usual, self.samples, self.times = list(script), usual, [], []

    def respond(self, request):
        step = self.script.pop(0) if self.script else self.usual
        address = urllib.parse.urlsplit(request.path)
        try:
            require(address.path.endswith("/ingest"), 404, "no such path")
            require(step == 200 or callable(step), step, "as the test asked")
            moment, samples = ingest(dict(urllib.parse.parse_qsl(address.query)), request.body)
        except Refusal as refusal:
            return request.answer(refusal.args[0], refusal.args[1].encode())
        self.times.append(moment)
        self.samples += samples
        return step(request) if callable(step) else request.answer(200)

    def total(self):
        return sum(sample.count for sample in self.samples)


def hang_up(request):
    request.close_connection = True
