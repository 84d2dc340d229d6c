# @package _global_
# What motion compensation is worth. It also runs on data=folder.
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
      data.actions: Greeting,WalkDog
      motion: none,flow,cnn

published:
  title: MPJPE in mm by motion compensation. The paper's are for Human3.6M; its Greeting with CNNs is KDE's.
  by: per_action
  columns:
    - settings: {motion: none}
      figures: {Greeting: 144.5, WalkDog: 138.7}
    - settings: {motion: flow}
      figures: {Greeting: 141.0, WalkDog: 135.0}
    - settings: {motion: cnn}
      figures: {Greeting: 127.1, WalkDog: 126.3}
