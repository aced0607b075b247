"""docs/scripts.md lists each warning code that the source gives, once, and no other."""

import re

from support import ROOT

# The second argument of a call that adds a warning.
CALL = r"\bwarnings_add(?:_damage)?\([^,]+,\s*([^,]+),"
# The calls whose code is in a variable, each with the pattern of the places that set it.
INDIRECT = {
    ("info.c", "code"): r'\*code = ("[^"]+")',
    ("ctf_omissions.c", "rows[i].code"): r'\{PERF_SAMPLE_\w+, \w+, ("[^"]+")',
}


def repeats_a_warning(path, argument):
    return argument.endswith("->code") or path.name in ("warnings.c", "tool_records.c")


def codes_in(path):
    text = path.read_text()
    for argument in re.findall(CALL, text):
        if (path.name, argument) in INDIRECT:
            argument = " ".join(re.findall(INDIRECT[path.name, argument], text))
        codes = re.findall(r'"([^"]+)"', argument)
        assert codes or repeats_a_warning(path, argument), f"{path}: add '{argument}' to INDIRECT"
        yield from codes


def documented_codes():
    table = (ROOT / "docs" / "scripts.md").read_text().partition("## Warning codes")[2]
    cells = re.findall(r"^\|[^|]*\|([^|]*)\|", table, re.M)
    return re.findall(r"`([^`]+)`", "".join(cells))


def test_the_table_and_the_source_agree():
    given = {code for path in ROOT.glob("src/**/*.c") for code in codes_in(path)}
    assert "lost" in given
    assert sorted(documented_codes()) == sorted(given)
