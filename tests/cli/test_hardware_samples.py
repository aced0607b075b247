"""Branch records and memory samples, in report and script."""

import collections
import random
import re

import pytest

from reading import codes, content, report, script
from support import CORPUS, needs, needs_corpus, perf, stint, stint_json
from synth import ADDR, BRANCHES, DATA_SRC, USUAL, WEIGHT_STRUCT, Event, Synth, address

pytestmark = pytest.mark.sanitize
NAMES = ["leaf", "left", "right", "main"]
MISPREDICTED, PREDICTED, CALL = 1, 2, 4 << 20
LOAD, HIT, MISS = 2, 2 << 5, 4 << 5


@pytest.fixture
def branches():
    s = Synth(Event(fields=USUAL | BRANCHES))
    call = [address(3), address(1, 0), PREDICTED | 5 << 4 | CALL]
    back = [address(1), address(3, 0x14), MISPREDICTED]
    stacks = ([2, *back, *call], [1, *call], [1, *call], [0])
    s.write(s.process(7, "app", NAMES), *(s.sample(1, 7, address(0), branches=b) for b in stacks))


@pytest.mark.parametrize(
    "words, expected",
    [
        ("--percent-limit 50", "75.00% app [JIT] tid 7 [.] main [.] left 5"),
        ("-s symbol_to,cycles", "75.00% [.] left 5|25.00% [.] main -"),
        ("-s mispredict,in_tx,abort -n", "75.00% 3 N . .|25.00% 1 Y . ."),
        ("-s sym,dso_to", "100.00% [.] leaf [JIT] tid 7"),
    ],
)
def test_branch_table(branches, words, expected):
    assert report("-b", *words.split()) == expected.split("|")


def test_without_b_samples_are_reported(branches):
    assert "branches" in codes(stint_json("report"))
    assert "branches" not in codes(stint_json("report", "--no-branch-stack"))
    assert "add -b" in stint("report", "-s", "symbol_to", status=2).stderr


@pytest.mark.parametrize(
    "fields, expected",
    [
        ("pid,ip,brstack", "7 10000010 0x10000310/0x10000100/P/-/-/5/CALL"),
        ("ip,brstacksym", "10000010 main+0x10/left+0x0/P/-/-/5/CALL"),
    ],
)
def test_branch_lines(branches, fields, expected):
    assert script("-F", fields)[1] == expected


@pytest.fixture
def accesses():
    s = Synth(Event(fields=USUAL | ADDR | WEIGHT_STRUCT | DATA_SRC))
    cached, distant = LOAD | HIT | 1 << 8, LOAD | MISS | 3 << 33 | 1 << 37 | 16 << 19
    plan = [(cached, 10, 0x1008)] * 2 + [(distant, 80 | 7 << 32, address(2, 4))]
    samples = [s.sample(1, 7, address(0), data_src=d, weight=w, addr=a) for d, w, a in plan]
    s.write(s.process(7, "app", NAMES), *samples)


@pytest.mark.parametrize(
    "words, expected",
    [
        ("--mem-mode -s mem,snoop", "80.00% Remote L3 miss HitM|20.00% L1 hit N/A"),
        ("--mem-mode -s local_weight,weight,ins_lat", "80.00% 80 80 7|20.00% 10 20 0"),
        ("-s local_weight,dso_daddr", "66.67% 10 [unknown]|33.33% 80 [JIT] tid 7"),
        ("-s dcacheline --percent-limit 50", "66.67% [.] 0x0000000000001000"),
    ],
)
def test_memory_table(accesses, words, expected):
    assert report(*words.split()) == expected.split("|")


def test_memory_lines(accesses):
    assert script("-F", "addr,data_src,weight,ins_lat")[2] == (
        "10000204 2600800082 |OP LOAD|LVL Remote L3 miss|SNP HitM|TLB N/A|LCK No|BLK N/A 80 7"
    )


def test_any_data_source_and_branch_can_be_shown():
    chance, s = random.Random(1), Synth(Event(fields=USUAL | ADDR | BRANCHES | DATA_SRC))
    words = [[chance.getrandbits(64) for _ in range(4)] for _ in range(500)]
    s.write(*(s.sample(1, 7, 0, data_src=w[0], addr=w[1], branches=[1, *w[1:]]) for w in words))
    assert len(script("-F", "data_src,brstack,dso")) == len(words)
    for flag in ("-b", "--mem-mode"):
        assert stint_json("report", flag)["events"][0]["samples"] == len(words)


def test_a_faults_address_has_the_variables_name(workload):
    stint("record", "-N", "-d", "-c", "1", "-e", "page-faults:u", "--", workload("touches"))
    rows = report("-s", "symbol_daddr,sym")
    assert sum(bool(re.search(r"pages\+0x\w+ \[\.\] main", row)) for row in rows) >= 7


def both(name, *words):
    words = (*words, "-f", "-i", CORPUS / f"{name}.data")
    return stint(*words).stdout, perf(*words).stdout


@needs("perf")
@needs_corpus
@pytest.mark.parametrize("name", ["q-branch-4.14", "q-branch-hw-index", "q-raw-cg-branch-3.4"])
def test_branches_equal_perfs(name):
    # perf cuts long names off of objects, and lists a row twice if mispredict has company.
    for keys in ("comm", "mispredict"):
        ours, theirs = map(content, both(name, *"report --stdio -b -g none -n -s".split(), keys))
        assert sorted(ours) == sorted(theirs) != []
    ours, theirs = both(name, "script", "-G", "-F", "pid,ip,brstack")
    assert ours == theirs


@needs("perf")
@needs_corpus
def test_the_branch_table_equals_perfs():
    """perf adds a column of instructions per cycle, which is empty without the binary."""
    ours, theirs = map(content, both("q-branch-hw-index", "report", "--stdio", "-b"))
    assert sorted(ours) == sorted(row.replace("- - -", "-") for row in theirs) != []


@needs("perf")
@needs_corpus
def test_memory_samples_equal_perfs():
    def rows(text):
        """perf 6.1 names the level twice, and later versions once."""
        return collections.Counter(re.sub(r"(\S+) or \1 ", r"\1 ", row) for row in content(text))

    words = "report --stdio --mem-mode -n -s local_weight,mem,dso,snoop,tlb,locked,blocked"
    for command in (words, "script -F pid,event,addr,data_src,weight,ip"):
        ours, theirs = both("q-weight-struct", *command.split())
        assert rows(ours) == rows(theirs) != {}
