import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ticl.errors import TiclError
from ticl.files import OverwriteRule, atomic_path, check_version, file_sha256, write_text

STALLED_WRITER = """
import sys, time
from pathlib import Path
from ticl.cli.app import run
from ticl.files import atomic_path

def write():
    with atomic_path(Path(sys.argv[1])) as temporary:
        temporary.write_text("half")
        print(flush=True)
        time.sleep(600)

run(write)
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def write_in_another_process(path):
    code = "import sys, pathlib, ticl.files; ticl.files.write_text(pathlib.Path(sys.argv[1]), 'whole')"
    subprocess.run([sys.executable, "-c", code, path], check=True)


@pytest.fixture
def stalled_writer(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", STALLED_WRITER, tmp_path / "a"], stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        yield child
        child.kill()


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_during_the_write_is_kept(tmp_path, monkeypatch, has_links):
    def refuse_link(*paths):
        raise PermissionError(errno.EPERM, "as on exFAT")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse_link)
    path = tmp_path / "a"
    with pytest.raises(TiclError, match="--force"), atomic_path(path) as temporary:
        temporary.write_text("later")
        write_text(path, "first")
    assert path.read_text() == "first"
    write_text(path, "forced", force=True)
    assert path.read_text() == "forced" and names(tmp_path) == ["a"]


def test_an_input_is_never_an_output(tmp_path):
    write_text(tmp_path / "input", "")
    (tmp_path / "link").symlink_to("input")
    (tmp_path / "twin").hardlink_to(tmp_path / "input")
    for name in ("input", "link", "twin", "new/../input"):
        with pytest.raises(TiclError, match="is an input"):
            OverwriteRule(True, [None, tmp_path / "input"]).check(tmp_path / name)
    OverwriteRule(True).check(tmp_path / "input", None)
    with pytest.raises(TiclError, match="already exists"):
        OverwriteRule(False).check(tmp_path / "new", tmp_path / "input")


def test_long_names(tmp_path):
    write_text(tmp_path / ("a" * 255), "fits")
    for attempt in (OverwriteRule(False).check, lambda path: write_text(path, "")):
        with pytest.raises(TiclError, match="too long"):
            attempt(tmp_path / ("a" * 256))
    assert names(tmp_path) == ["a" * 255]


def test_a_full_disk_is_one_line(tmp_path):
    with (
        pytest.raises(TiclError, match=r"^could not write .*a: No space left on device$"),
        atomic_path(tmp_path / "a"),
    ):
        Path("/dev/full").write_text("x")
    assert not names(tmp_path)


def test_sigterm_leaves_nothing(stalled_writer, tmp_path):
    stalled_writer.terminate()
    assert stalled_writer.wait() == 128 + signal.SIGTERM
    assert not names(tmp_path)


def test_the_next_run_clears_what_a_killed_one_left_and_spares_a_live_one(stalled_writer, tmp_path):
    write_in_another_process(tmp_path / "b")
    assert [path.read_text() for path in tmp_path.glob(".ticl-*/a")] == ["half"]
    stalled_writer.kill()
    stalled_writer.wait()
    write_in_another_process(tmp_path / "c")
    assert names(tmp_path) == ["b", "c"]


def test_the_hash_follows_the_content(tmp_path):
    write_text(tmp_path / "a", "xyz")
    before = file_sha256(tmp_path / "a")
    write_text(tmp_path / "a", "abc", force=True)
    assert before != file_sha256(tmp_path / "a")
    assert file_sha256(tmp_path / "a").startswith("ba7816bf8f01cfea")  # FIPS 180's example


@pytest.mark.parametrize(
    ("found", "message"), [(3, "update ticl"), ("10", "update ticl"), (None, "no valid"), (True, "no valid")]
)
def test_newer_and_missing_versions_are_refused(found, message):
    check_version("1", 2, "file")
    with pytest.raises(TiclError, match=message):
        check_version(found, 2, "file")


def test_force_must_be_a_boolean(tmp_path):
    write_text(tmp_path / "a", "first")
    with pytest.raises(TiclError, match="True or False"):
        write_text(tmp_path / "a", "second", force="no")
    assert (tmp_path / "a").read_text() == "first"
