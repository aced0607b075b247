"""Configuration files, as people save them, and `stint config`."""

import os
import pathlib
import shutil

import pytest

from support import NOBODY, needs, needs_root, perf, stint, stint_json

pytestmark = pytest.mark.sanitize

PERFS = pathlib.Path(".perfconfig")
OWN = pathlib.Path(".config/stint/config")
CLEAN = "[call-graph]\norder = callee\nthreshold = 2.5\n[core]\npager = less -S\n"
LISTED = "call-graph.order=callee\ncall-graph.threshold=2.5\ncore.pager=less -S\n"


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)


def spell_values(form):
    pairs = (line.partition(" = ") for line in CLEAN.splitlines())
    return "".join(
        f"{name}{form.format(value) if value else ''}\n" for name, _, value in pairs
    )


SAVED_FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "no last line break": CLEAN.rstrip(),
    "capitals": CLEAN.upper().replace("LESS", "less"),
    "underscores": CLEAN.replace("call-", "call_"),
    "tabs": spell_values("\t=\t{}\t").replace("\n", "\n\t"),
    "tight": spell_values("={}"),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "double quotes": spell_values(' = "{}"'),
    "single quotes": spell_values(" = '{}'"),
    "typographic quotes": spell_values(" = \u201c{}\u201d"),
    "comments": "# it's \"mine\n\n" + spell_values(" = {} ; why").replace("]", "] # [x]"),
    "continued": CLEAN.replace("less ", "less \\\n"),
    "one line": CLEAN.replace("]\n", " ] "),
    "pasted listing": LISTED,
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_reads_the_same_however_it_was_saved(form):
    write(PERFS, SAVED_FORMS[form])
    result = stint("config")
    assert (result.stdout, result.stderr) == (LISTED, "")


@needs("perf")
def test_values_are_those_that_perf_reads():
    write(PERFS, CLEAN + '[man]\n\tviewer = "a;b" c\\"d\\\n e # f\n[ui]\nshow-headers=false\n')
    assert stint("config").stdout.splitlines() == sorted(perf("config").stdout.splitlines())


def test_stints_file_wins(tmp_path):
    write(PERFS, CLEAN)
    write(OWN, "[call-graph]\norder = caller\n")
    write(tmp_path / "other/stint/config", "[call-graph]\nthreshold = 7\n")
    assert stint_json("config", "call-graph.order")["entries"] == [
        dict(key="call-graph.order", value="caller", file=str(tmp_path / OWN), line=2, used=True)
    ]
    moved = stint("config", env={"XDG_CONFIG_HOME": str(tmp_path / "other")})
    assert moved.stdout == LISTED.replace("2.5", "7")
    assert stint("config", env={"PERF_CONFIG": str(OWN)}).stdout == "call-graph.order=caller\n"


@pytest.mark.parametrize(
    "line, reason",
    [
        ("order = sideways", "call-graph.order: 'sideways' is not one of caller, callee"),
        ("threshold = 1,5", "'1,5' is not a number"),
        ("oder = caller", "did you mean 'call-graph.order'?"),
        ("order: caller", "expected [section] or name = value"),
        ('order = "caller', "a quotation mark is not closed"),
        ("order = c\\aller", "a backslash"),
        ("order = cal\0ler", "zero byte"),
        ("[call-graph\norder = caller", "the keys under this one are ignored"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_applies(line, reason):
    write(PERFS, CLEAN.replace("[core]", f"{line}\n[core]"))
    result = stint("config")
    assert result.stdout == LISTED
    (warning,) = result.stderr.splitlines()
    assert ".perfconfig:4 is ignored: " in warning and reason in warning


def test_perfs_other_keys_pass_quietly():
    write(PERFS, "[colors]\ntop = red, default\n[report]\nqueue-size = 0\n[llvm]\nopts = -g\n")
    assert stint("version").stderr == ""


def test_a_file_of_noise_gives_few_warnings():
    write(PERFS, "?\n" * 5000)
    warnings = stint("version").stderr.splitlines()
    assert len(warnings) == 21 and any("4980 more lines" in line for line in warnings)


@needs_root
def test_another_users_file_is_not_trusted():
    write(PERFS, CLEAN)
    os.chown(PERFS, NOBODY, NOBODY)
    result = stint("config")
    assert result.stdout == "" and "belongs to another user" in result.stderr


def test_setting_keeps_comments_and_leaves_perfs_file_alone():
    write(PERFS, CLEAN)
    write(OWN, "# mine\r\n[call-graph]\r\n\torder = callee # why\r\n\tprint-limit = 3\r\n")
    stint("config", "call-graph.order=caller", "call-graph.threshold=1", "tui.top=off")
    stint("config", "--unset", "call-graph.print-limit")
    assert OWN.read_bytes().decode().split("\r\n") == [
        "# mine",
        "[call-graph]",
        "\torder = caller # why",
        "\tthreshold = 1",
        "",
        "[tui]",
        "\ttop = off",
        "",
    ]
    assert PERFS.read_text() == CLEAN


@pytest.mark.parametrize("value", ["", " a  b ", "a#b;c", "'a'", 'say "x\\y"', "a\tb\nc", "a=é"])
def test_any_value_reads_back(value):
    stint("config", f"core.pager={value}")
    assert stint_json("config", "core.pager")["entries"][0]["value"] == value


@pytest.mark.parametrize("bad", ["call-graph.order=up", "call-graph.oder=caller", "x=1", "tui.top"])
def test_one_wrong_setting_changes_nothing(bad):
    stint("config", "tui.report=off", bad, status=2)
    assert not OWN.exists()


def test_an_absent_key_is_a_failure_that_says_where_to_look():
    assert "is not set" in stint("config", "core.pager", status=1).stderr
    write(PERFS, CLEAN)
    assert ".perfconfig:5" in stint("config", "--unset", "core.pager", status=1).stderr


@pytest.fixture
def recording(workload):
    if not shutil.which("perf"):
        pytest.skip("needs perf")
    perf(*"record -N -o perf.data -e cpu-clock -g".split(), "--", workload("paths"), 500000, 0, 0)


def test_report_follows_the_configuration_until_a_flag_says_otherwise(recording):
    def report(*flags):
        return stint("report", "--stdio", *flags).stdout

    usual = report("--children", "--sort", "sym", "-g", "graph")
    flagged = report("--no-children", "--sort", "comm,dso", "-g", "flat")
    write(PERFS, "[Report]\nChildren=No\nSort_Order=Comm,DSO\n[call-graph]\nprint-type=FLAT")
    assert report() == flagged != usual
    assert report("--children", "--sort", "sym", "-g", "graph") == usual
    write(OWN, "[report]\nsort_order = comm,bogus\n")
    assert "config:2" in stint("report", "--stdio", status=2).stderr


def test_colour_needs_a_terminal_or_the_configuration(recording):
    def coloured(**env):
        ours, theirs = os.openpty()
        env = {"TERM": "xterm", "NO_COLOR": "", "PERF_PAGER": "cat >paged", **env}
        stint("report", "--stdio", stdout=theirs, env=env)
        os.close(ours)
        os.close(theirs)
        return "\x1b[" in pathlib.Path("paged").read_text()

    assert coloured() and not coloured(NO_COLOR="1") and not coloured(TERM="dumb")
    assert "\x1b[" not in stint("report", "--stdio").stdout
    stint("config", "color.ui=false")
    assert not coloured()
    stint("config", "color.ui=always")
    assert "\x1b[" in stint("report", "--stdio").stdout
