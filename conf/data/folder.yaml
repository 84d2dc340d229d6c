name: folder
root: ???  # the folder with clips.csv and dataset.yaml
subjects: null
actions: null
cameras: null
stride: 1   # train on every nth labelled frame
ignore: []  # checks to pass over, from movement, sides, picture and takes
