import subprocess
import sys

from lalia.files import scratch_beside

KILLED = """
import os, pathlib, sys
from lalia.files import scratch_beside
with scratch_beside(pathlib.Path(sys.argv[1])) as scratch:
    (scratch / "half").write_text("a")
    os._exit(9)
"""


def test_what_a_killed_process_left_is_removed_and_nothing_else(tmp_path):
    (mine := tmp_path / ".out[1]-notes").mkdir()
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "out[1]"], check=False)
    assert len(list(tmp_path.rglob("half"))) == 1
    with scratch_beside(tmp_path / "out[1]") as first, scratch_beside(tmp_path / "out[1]"):
        assert first.is_dir()
        assert not list(tmp_path.rglob("half"))
    assert list(tmp_path.iterdir()) == [mine]
