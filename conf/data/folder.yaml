name: folder
root: ???  # the folder with clips.csv and dataset.yaml
subjects: null
actions: null
cameras: null
