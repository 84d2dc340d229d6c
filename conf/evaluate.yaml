defaults:
  - _self_
  - common
  - scoring
  - data: trained
  - motion: null  # labels takes every box from the labels, for diagnosis; null tracks if the model can

model: ready  # or ready-fast, or a run's model/ folder
joints: null  # pairs beside those that are matched by name, such as {head_top: Head}; null leaves a joint out
split: test   # or train, val or all
device: null  # such as cpu or cuda:0; null is a GPU, if there is one and the clips are enough to gain by it

baseline_frames: null  # at most, on which ready is scored for comparison; 0 is none, and null is as in the model's run
