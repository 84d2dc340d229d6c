"""A first `clips.csv` and `dataset.yaml`, from the files in a folder."""
