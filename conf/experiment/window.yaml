# @package _global_
# What the window's length is worth. It also runs on data=folder.
defaults:
  - override /recipe: paper
  - override /data: h36m

trim: half_window
validation:
  hold_out: takes  # the paper trains on every training subject

hydra:
  mode: MULTIRUN
  sweep:
    dir: ${hydra.run.dir}
  sweeper:
    params:
      data.actions: Walking,Eating
      window: 12,24,36,48

published:
  title: MPJPE in mm by window. The paper's figures are for Human3.6M.
  by: per_action
  columns:
    - settings: {window: 12}
      figures: {Walking: 58.8, Eating: 94.0}
    - settings: {window: 24}
      figures: {Walking: 55.1, Eating: 88.8}
    - settings: {window: 36}
      figures: {Walking: 53.7, Eating: 87.2}
    - settings: {window: 48}
      figures: {Walking: 54.4, Eating: 85.4}
