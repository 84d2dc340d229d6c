name: pairs
root: ???  # the folder with train/, val/ and test/
subjects: null
actions: null
cameras: null
stride: 1
relative_focal: 1.2  # the focal length, over the picture's longer side
