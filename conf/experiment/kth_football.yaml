# @package _global_
# KTH Multiview Football II: the first half of player 2's sequence trains, and the second tests.
defaults:
  - override /recipe: paper
  - override /data: kth_football
  - override /regressor: kde

trim: half_window
data:
  subjects: [player2]
  actions: [Sequence 1]

hydra:
  mode: MULTIRUN
  sweep:
    dir: ${hydra.run.dir}

published:
  title: 3D PCP in percent on KTH Multiview Football II.
  by: pcp
  columns:
    - figures: {pelvis: 99, torso: 100, upper_arms: 74, lower_arms: 49, upper_legs: 98, lower_legs: 77, all: 79}
