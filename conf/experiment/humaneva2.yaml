# @package _global_
# Train on HumanEva-I (data.root), and predict HumanEva-II (test_data.root), whose labels are withheld.
defaults:
  - override /recipe: paper
  - override /data: humaneva1
  - override /data@test_data: humaneva2
  - override /regressor: kde

trim: half_window
test_data:
  subjects: [S2]
  cameras: [C1, C2, C3]
validation:
  hold_out: takes  # the paper trains on every training subject

hydra:
  mode: MULTIRUN
  sweep:
    dir: ${hydra.run.dir}

published:
  title: MPJPE in mm on HumanEva-II, S2 Combo, first 350 frames. Ours cannot be scored locally.
  by: per_camera
  columns:
    - figures: {C1: 79.6, C2: 79.0, C3: 79.2}
