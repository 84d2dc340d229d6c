name: synthetic
seed: 0
bodies: 12  # each performs four actions
views: 3    # cameras
frames: 50  # in each clip, at 50 a second
subjects: null
actions: null
cameras: null
stride: 1
