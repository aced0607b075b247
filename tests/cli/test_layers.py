"""Includes point down the layers, and never in a circle; and any two headers can meet."""

import collections
import graphlib
import re

import pytest

from support import ROOT

SOURCE = ROOT / "src"
# From the bottom up.
LAYERS = [
    "base",
    "event host image machine runtime syscall tracepoint unwind",
    "capture import perfdata probe spec",
    "pipeline",
    "analysis",
    "export text tui web",
    "session",
    "cli",
]
MOST_FILES = 44
HEIGHT = {folder: height for height, layer in enumerate(LAYERS) for folder in layer.split()}


def includes():
    """(file, included file) for the project's own files, both relative to src/. A .def
    file is a list of names, and depends on nothing."""
    for path in sorted(SOURCE.glob("*/**/*.[ch]")):
        for name in re.findall(r'^\s*#\s*include\s+["<](.+?)[">]', path.read_text(), re.MULTILINE):
            for target in (path.parent / name, SOURCE / name):
                if target.is_file() and target.suffix != ".def":
                    yield path.relative_to(SOURCE), target.resolve().relative_to(SOURCE)
                    break


def assert_no_circle(node_of):
    graph, examples = collections.defaultdict(set), {}
    for source, target in includes():
        if node_of(source) != node_of(target):
            graph[node_of(source)].add(node_of(target))
            examples[node_of(source), node_of(target)] = f"{source} includes {target}"
    assert graph
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1]
        pytest.fail("a circle: " + "; ".join(examples[edge] for edge in zip(circle[1:], circle)))


def test_every_folder_has_a_layer():
    assert {path.name for path in SOURCE.iterdir() if path.is_dir()} == set(HEIGHT)


def test_includes_point_down():
    upward = [
        f"{source} includes {target}"
        for source, target in includes()
        if HEIGHT[target.parts[0]] > HEIGHT[source.parts[0]]
    ]
    assert upward == []


def test_folders_form_no_circle():
    assert_no_circle(lambda path: path.parts[0])


def test_subfolders_form_no_circle():
    assert_no_circle(lambda path: path.parent)


def test_no_folder_is_crowded():
    sizes = collections.Counter(path.parent for path in SOURCE.glob("**/*.[ch]"))
    assert {folder: size for folder, size in sizes.items() if size > MOST_FILES} == {}


def test_headers_form_no_circle():
    assert_no_circle(lambda path: path)


def test_no_two_headers_define_one_type():
    homes = collections.defaultdict(list)
    # That one declares the kernel's types, which must keep the kernel's names.
    for path in set(SOURCE.glob("**/*.h")) - {SOURCE / "capture/bpf/kernel.h"}:
        for name in re.findall(r"^(?:struct|union|enum) (\w+) \{", path.read_text(), re.MULTILINE):
            homes[name].append(str(path.relative_to(SOURCE)))
    assert homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
