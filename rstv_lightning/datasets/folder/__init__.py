"""A lab's own recordings: a folder with `clips.csv` and `dataset.yaml`."""
