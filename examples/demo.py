"""Train on the built-in data, score the model, and draw its poses over a test video. Usage: demo.py NEW_FOLDER"""

import json
import shlex
import subprocess
import sys
from pathlib import Path


def rstv(*words: str) -> None:
    print(f"\n$ rstv {shlex.join(words)}", flush=True)
    subprocess.run([sys.executable, "-m", "rstv_lightning", *words], check=True)


def main(out: Path) -> None:
    rstv("train", f"hydra.run.dir={out}")
    rstv("evaluate", f"model={out / 'model'}", f"hydra.run.dir={out / 'evaluation'}")
    clip = json.loads((out / "metrics.json").read_text())["protocol"]["clips"][0]
    rstv("predict", str(out / "model"), clip["video"], "--out", str(out / "overlay"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
