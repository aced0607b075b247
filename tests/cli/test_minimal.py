"""A build without the optional features does its main job, and says what it lacks."""

import pytest

from support import STINT, run, stint

pytestmark = pytest.mark.minimal


def test_no_optional_library_is_linked():
    linked = run("readelf", "--dynamic", STINT).stdout
    assert [name for name in ("bpf", "curses", "capstone", "pfm") if name in linked] == []


def test_asking_for_bpf_names_the_build_option():
    assert "-Dbpf=enabled" in stint("trace", "-s", "--capture", "bpf", "true", status=1).stderr


def test_asking_for_a_store_names_the_build_option():
    words = ["push", "--to", "clickhouse+http://127.0.0.1:1", "--flush"]
    assert "-Dcurl=enabled" in stint(*words, status=1).stderr


def test_it_profiles_a_program(workload):
    stint("record", "-g", "--", workload("paths"), 3000000, 0, 0)
    assert "via_a" in stint("report", "--stdio").stdout
