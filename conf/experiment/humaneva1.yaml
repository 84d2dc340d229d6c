# @package _global_
# HumanEva-I, with one model for each action, trained on S1 to S3 together.
defaults:
  - override /recipe: paper
  - override /data: humaneva1
  - override /regressor: kde

trim: half_window
data:
  cameras: [C1]
validation:
  hold_out: stretch  # a subject has one take, and all must train

hydra:
  mode: MULTIRUN
  sweep:
    dir: ${hydra.run.dir}
  sweeper:
    params:
      data.actions: Walking,Box

published:
  title: MPJPE in mm on HumanEva-I, camera C1, with the subjects pooled.
  by: per_subject_action
  columns:
    - figures: {S1 Walking: 37.5, S2 Walking: 25.1, S3 Walking: 49.2, S1 Box: 50.5, S2 Box: 61.7, S3 Box: 57.5}
