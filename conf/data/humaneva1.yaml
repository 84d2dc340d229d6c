name: humaneva1
root: ???  # the folder with S1, S2 and S3
subjects: null
actions: null
cameras: null  # null is C1 to C3; BW1 to BW4 can be named
stride: 1  # train on every nth labelled frame
