name: humaneva2
root: ???  # the folder with S2 and S4
subjects: null
actions: null
cameras: null
stride: 1  # train on every nth labelled frame
