import gc
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import REPOSITORY, TINY, edit, rstv, weights

from rstv_lightning.io.cache import keys
from rstv_lightning.io.cache.keys import code_of
from rstv_lightning.io.video import read_frames

FILES = {
    "lab/__init__.py": "",
    "lab/maker.py": "import math\nimport helper\nfrom . import near\n\n\ndef make():\n    from lab.late import LATE\n",
    "lab/near.py": '"""Words."""\nfrom .far import FAR\n',
    "lab/far.py": "FAR = 1\n",
    "lab/late.py": "LATE = 1\n",
    "lab/unused.py": "UNUSED = 1\n",
    "helper.py": "HELP = 1\n",
}


@pytest.fixture
def key(tmp_path, monkeypatch):
    """What a new process would make of `lab.maker.make`."""
    (tmp_path / "lab").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)

    def forget():
        for function in (keys._closure, keys._source, keys._roots):
            function.cache_clear()

    def key(started=None):
        from lab.maker import make

        monkeypatch.setattr(keys, "STARTED", started or time.time_ns())
        forget()
        return keys.code_of(make)

    yield key
    forget()
    for name in [name for name in sys.modules if name.partition(".")[0] in ("lab", "helper")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("lab/far.py", "1", "2", True),
        ("lab/late.py", "1", "2", True),
        ("helper.py", "1", "2", True),
        ("lab/maker.py", "import math", "import math\nmath.pi = 3", True),
        ("lab/unused.py", "1", "2", False),
        ("lab/near.py", "Words", "Other words", False),
        ("lab/far.py", "FAR = 1", "\nFAR = (1)  # a comment", False),
    ],
)
def test_a_key_follows_all_code_that_the_maker_imports_and_nothing_else(key, tmp_path, file, old, new, counts):
    before = key()
    edit(tmp_path / file, old, new)
    assert (key() != before) == counts


def test_a_file_that_is_edited_while_a_process_runs_shares_no_entry(key, tmp_path):
    before = key()
    started = time.time_ns() - 10**9
    for path in tmp_path.rglob("*.py"):
        os.utime(path, ns=(started - 1, started - 1))
    edit(tmp_path / "lab/far.py", "1", "2")
    assert len({before, key(started), key()}) == 3


def test_edits_to_our_own_code_rebuild_what_they_affect_and_no_more(recordings, tmp_path):
    clone = tmp_path / "clone"
    for name in ("rstv_lightning", "conf"):
        shutil.copytree(REPOSITORY / name, clone / name)
    package = clone / "rstv_lightning"
    data = ["data=folder", f"data.root={recordings}", "data.actions=[walk]", "logger=csv", f"cache_dir={tmp_path}/c"]

    def entries_after(run):
        rstv("train", *data, *TINY, f"hydra.run.dir={tmp_path / run}", cwd=clone)
        return {kind.name: {path.stem for path in kind.iterdir()} for kind in (tmp_path / "c").iterdir()}

    first = entries_after("first")
    edit(package / "features/hog3d.py", "alpha=self.threshold", "alpha=0.9 * self.threshold")
    edit(package / "regressors/dn.py", "descriptors - descriptors.mean", "descriptors - 1 * descriptors.mean")
    second = entries_after("second")
    assert {kind for kind in first if second[kind] != first[kind]} == {"cells", "observations"}
    edit(package / "training/losses.py", "difference.norm(dim=-1)", "difference.abs().sum(-1)")
    third = entries_after("third")
    assert {"trackers"} <= {kind for kind in first if third[kind] != second[kind]} <= {"trackers", "observations"}
    assert len({weights(tmp_path / run) for run in ("first", "second", "third")}) == 3


def test_threads_that_hash_code_at_once_agree():
    """Python 3.11's parser fails if a collection lets another thread parse in the meantime."""

    def let_others_run(*_):
        time.sleep(1e-4)

    def hash_from_depth(depth):
        return hash_from_depth(depth - 1) if depth else code_of(read_frames)

    expected = code_of(read_frames)
    keys._closure.cache_clear()
    keys._source.cache_clear()
    gc.callbacks.append(let_others_run)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(hash_from_depth, range(4))) == [expected] * 4
    finally:
        gc.callbacks.remove(let_others_run)
