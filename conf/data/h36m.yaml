name: h36m
root: ???  # the folder with S1, S5 and so on, and metadata.xml
subjects: null
actions: null
cameras: null
stride: 1  # train on every nth labelled frame
