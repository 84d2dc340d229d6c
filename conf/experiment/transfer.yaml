# @package _global_
# Train on Human3.6M (data.root) and test on HumanEva-I (test_data.root), over their 15 shared joints.
defaults:
  - override /recipe: paper
  - override /data: h36m
  - override /data@test_data: humaneva1

trim: half_window
data:
  actions: [Walking]
test_data:
  subjects: [S1]
  actions: [Walking]
  cameras: [C1]
validation:
  hold_out: takes  # the paper trains on every training subject

hydra:
  mode: MULTIRUN
  sweep:
    dir: ${hydra.run.dir}

published:
  title: MPJPE in mm on HumanEva-I's S1, trained on Human3.6M. It includes the offset between the skeletons.
  by: null
  columns:
    - figures: {All: 75.4}
