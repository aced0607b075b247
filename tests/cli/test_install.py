"""The Debian package builds from the sources alone, and works away from them."""

import os
import re
import shutil

import pytest

from support import ROOT, needs, run, stint

pytestmark = [pytest.mark.install, pytest.mark.timeout(1800), needs("dpkg-buildpackage", "dh")]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder with the source and binary packages. Without optimisation, to save time."""
    folder = tmp_path_factory.mktemp("package")

    def left_out(parent, names):
        at_top = [name for name in names if name.startswith(("build", ".", "node_modules", "obj-"))]
        return at_top if parent == str(ROOT) else ["__pycache__"]

    shutil.copytree(ROOT, folder / "stint", ignore=left_out)
    options = {"DEB_BUILD_OPTIONS": f"noopt noautodbgsym parallel={os.cpu_count()}"}
    words = ["dpkg-buildpackage", "--no-sign", "--compression-level=1"]
    result = run(*words, cwd=folder / "stint", env=options, timeout=1200, status=None)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr
    shutil.rmtree(folder / "stint")
    return folder


@pytest.fixture(scope="module")
def installed(built):
    (package,) = built.glob("stint_*.deb")
    run("dpkg-deb", "--extract", package, built / "root")
    return built / "root" / "usr"


@needs("lintian")
def test_lintian_finds_no_error(built):
    (changes,) = built.glob("*.changes")
    # The profile is named because Ubuntu's own rejects Debian's release names.
    result = run("lintian", "--profile", "debian", changes, status=None, timeout=600)
    print(result.stdout)
    assert result.returncode == 0, result.stderr


def test_the_package_holds_one_binary_its_pages_and_completions(installed):
    assert [path.name for path in (installed / "bin").iterdir()] == ["stint"]
    assert not list(installed.glob("lib/**/*.[ao]"))
    wanted = [
        "bash-completion/completions/stint",
        "fish/vendor_completions.d/stint.fish",
        "zsh/vendor-completions/_stint",
        "man/man1/stint.1.gz",
        *(f"man/man1/stint-{name}.1.gz" for name in stint("--list-cmds").stdout.split()),
    ]
    assert [name for name in wanted if not (installed / "share" / name).is_file()] == []


def test_the_unit_is_installed_and_not_enabled(built, installed):
    (unit,) = installed.parent.glob("**/systemd/system/stint-push.service")
    assert "ExecStart=/usr/bin/stint push " in unit.read_text()
    (package,) = built.glob("stint_*.deb")
    script = run("dpkg-deb", "--info", package, "postinst", status=None).stdout
    assert "was-enabled defaults to true" not in script and "_dh_action=start" not in script
    assert "try-restart 'stint-push.service'" in script
    assert "stop 'stint-push.service'" in run("dpkg-deb", "--info", package, "prerm").stdout


def test_the_manual_keeps_the_names_that_its_links_use(installed):
    pages = {page.relative_to(ROOT / "docs") for page in ROOT.glob("docs/**/*.md")}
    assert [page for page in pages if not (installed / "share/doc/stint" / page).is_file()] == []


def test_the_installed_binary_profiles_a_program(installed, workload):
    program = installed / "bin" / "stint"
    run(program, "record", "-g", "--", workload("paths"), 3000000, 0, 0)
    assert "via_a" in run(program, "report", "--stdio").stdout


def test_the_package_recommends_the_capstone_that_it_loads(built):
    (package,) = built.glob("stint_*.deb")
    recommended = run("dpkg-deb", "--field", package, "Recommends").stdout
    (recommended,) = re.findall(r"libcapstone[^\s,]+", recommended)
    major = run("pkg-config", "--modversion", "capstone").stdout.split(".")[0]
    assert f"/libcapstone.so.{major}\n" in run("dpkg-query", "-L", recommended).stdout
