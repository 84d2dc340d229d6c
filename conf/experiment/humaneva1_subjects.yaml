# @package _global_
# HumanEva-I, with one model for each subject.
defaults:
  - override /recipe: paper
  - override /data: humaneva1
  - override /regressor: kde

trim: half_window
data:
  cameras: [C1]
  actions: [Walking]

hydra:
  mode: MULTIRUN
  sweep:
    dir: ${hydra.run.dir}
  sweeper:
    params:
      data.subjects: S1,S2,S3

published:
  title: MPJPE in mm on HumanEva-I, camera C1, with a model for each subject.
  by: per_subject_action
  columns:
    - figures: {S1 Walking: 38.4, S2 Walking: 27.9, S3 Walking: 52.1}
