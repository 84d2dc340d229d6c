name: kth_football
root: ???  # the folder with player2sequence1
subjects: null
actions: null
cameras: [Camera 1]
stride: 1  # train on every nth labelled frame
