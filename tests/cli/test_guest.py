"""The guest offers what the tests that use it rely on."""

from support import needs


def test_scripts_give_their_output_status_and_files(guest, tmp_path):
    (guest.folder / "question").write_text("6 * 7")
    result = guest.run(
        f"echo $(($(<question))) >{tmp_path}/answer; stint version; echo no >&2; exit 5", status=5
    )
    assert result.stdout.startswith("stint version")
    assert result.stderr == "no\n"
    assert (tmp_path / "answer").read_text() == "42\n"


@needs("perf")
def test_the_disk_gives_block_events(guest):
    result = guest.run(
        "perf stat -a -x, -e block:block_rq_issue,block:block_rq_complete,irq:irq_handler_entry "
        f"dd if={guest.disk} of=/dev/null bs=4096 count=10 iflag=direct status=none"
    )
    issued, completed, interrupts = (int(line.split(",")[0]) for line in result.stderr.splitlines())
    assert issued == completed == 10
    assert interrupts > 0


def test_xfs_is_a_module(guest):
    result = guest.run(f"stat -f -c %T {guest.xfs()}; grep -w xlog_sync /proc/kallsyms")
    assert result.stdout.startswith("xfs\n")
    assert "[xfs]" in result.stdout
