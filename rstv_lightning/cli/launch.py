"""Giving a job a fresh process.

Lightning starts other ranks by running its own script again, which inside Hydra would repeat a whole sweep. A process
for each job also gives it its own logger run, and returns all its memory.
"""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from rstv_lightning.io.run_folder import METRICS
from rstv_lightning.spec import Settings

# Unasked, glibc hands each large tensor back to the kernel, and faulting it in again slows a CPU step by a fifth.
ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # large pages save another twentieth
}
REFUSED = 2  # the exit status for a user's mistake
STOPPED = (128 + signal.SIGTERM, 128 + signal.SIGINT, -signal.SIGTERM, -signal.SIGINT)


def outside_ranks() -> tuple[int, bool]:
    """This process's rank, and whether torchrun or SLURM has started one like it for every rank."""
    for rank, size in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_NTASKS")):
        if rank in os.environ and int(os.environ.get(size, "1")) > 1:
            return int(os.environ[rank]), True
    return 0, False


def run_job(command: str, config: Settings, out: Path, sweep: Path | None = None, number: str = "") -> int:
    """Its exit status. If this process is stopped, the job stops; see `job.py`."""
    order = {"command": command, "out": str(out), "settings": config.model_dump_json(), "number": number}
    words = [sys.executable, "-m", "rstv_lightning.cli.job", json.dumps(order | {"sweep": sweep and str(sweep)})]
    job = subprocess.Popen(words, stdin=subprocess.PIPE, env=ALLOCATOR | os.environ)
    code = None  # if this process is the one that is stopped
    try:
        code = job.wait()
    finally:
        job.communicate()  # which closes its standard input
        unfinished = command != "evaluate" and not (out / METRICS).exists()
        if unfinished and code in (None, *STOPPED) and not outside_ranks()[0]:
            print(f"\nStopped. To carry on: {resuming_command(command, sweep or out)}", file=sys.stderr)
    return code if code >= 0 else 128 - code


def resuming_command(command: str, folder: Path) -> str:
    return shlex.join(["rstv", command, f"resume={folder}"])
