"""Ways to spoil a folder dataset's labels."""

import numpy as np

HEADER = "video,poses,calibration,camera,split,start,end,offset"


def listed(folder, *rows, header=HEADER):
    (folder / "clips.csv").write_text("\n".join([header, *rows]) + "\n")


def rewrite(source, target=None, **changes):
    """A change is an array, a function of the old one, or None to leave it out."""
    arrays = dict(np.load(source))
    arrays |= {name: new(arrays[name]) if callable(new) else new for name, new in changes.items()}
    np.savez(target or source, **{name: array for name, array in arrays.items() if array is not None})


def swapped(joints, names, rows=slice(None), parts=("hip", "knee", "ankle", "shoulder", "elbow", "wrist")):
    result = joints.copy()
    for part in parts:
        left, right = (list(names).index(f"{side}_{part}") for side in ("left", "right"))
        result[rows, left], result[rows, right] = joints[rows, right], joints[rows, left]
    return result
