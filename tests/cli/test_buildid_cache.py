"""stint buildid-cache."""

import os
import pathlib
import shutil

import pytest

from support import needs, perf, run, stint


def cache(*words, **options):
    return stint("buildid-cache", *words, **options)


def listed():
    return cache("--list").stdout.splitlines()


@pytest.fixture
def build(workload):
    """build(N, PATH) puts build N of a program there, and gives its line in the list."""

    def place(number, path="program"):
        program = workload("antics", f"-Wl,--build-id=0x{number:040x}")
        shutil.copy(program, path)
        return f"{number:040x} {os.path.realpath(path)}"

    return place


@needs("perf")
def test_perf_and_stint_list_and_remove_each_others_entries(build):
    lines = [build(1, "first"), build(2, "second")]
    cache("--add", "first")
    perf("buildid-cache", "--add", "second")
    assert listed() == lines == sorted(perf("buildid-cache", "--list").stdout.splitlines())
    perf("buildid-cache", "--remove", "first")
    cache("--remove", "second")
    assert listed() == [] == perf("buildid-cache", "--list").stdout.splitlines()


def test_an_added_binary_gives_names_once_it_is_gone(build):
    build(1)
    stint("record", "-N", "./program", "deep", 1, 1)
    cache("--add", "program")
    run("strip", "program")
    cache("--add", "program")
    os.remove("program")
    assert "compute" in stint("report", "--stdio").stdout


def test_a_debug_file_joins_its_binary(build):
    line = build(1)
    run("objcopy", "--only-keep-debug", "program", "symbols")
    run("strip", "program")
    stint("record", "./program", "deep", 1, 1)
    cache("--add", "symbols")
    assert line in listed() and not any("symbols" in each for each in listed())
    assert "compute" in stint("report", "--stdio").stdout


def test_purge_takes_every_build_of_a_path_that_is_gone(build):
    for number in (1, 2):
        build(number)
        cache("--add", "program")
    os.remove("program")
    assert cache("--purge", "program", "-v").stderr.count("Removing") == 2
    assert os.listdir(".debug") == []


def test_prune_keeps_what_was_recorded_lately(build):
    lines = [build(1, "old"), build(2, "used")]
    cache("--add", "old,used")
    for entry in pathlib.Path(".debug/.build-id").glob("*/*"):
        os.utime(entry, (0, 0))
    stint("record", "./used", "deep", 1, 1)
    cache("--prune")
    assert [line in listed() for line in lines] == [False, True]


def test_only_the_caches_own_files_are_removed(build):
    build(1)
    cache("--add", "program")
    strangers = [pathlib.Path(".debug/a/ab12/notes"), pathlib.Path("outside/cd34/elf")]
    for path in strangers:
        path.parent.mkdir(parents=True)
        path.touch()
    os.symlink("../outside", ".debug/link")
    cache("--purge-all")
    assert listed() == [] and all(path.exists() for path in strangers)


def test_a_file_that_cannot_be_added_is_named():
    pathlib.Path("text").write_text("text")
    assert "text is not an ELF file" in cache("--add", "text", status=1).stderr
    assert "absent: No such file" in cache("--add", "absent", status=1).stderr
