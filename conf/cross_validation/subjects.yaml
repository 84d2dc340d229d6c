# @package _global_
# Leave one subject out: a job for each subject, and a pooled table.
hydra:
  mode: MULTIRUN
  sweep:
    dir: ${hydra.run.dir}
  sweeper:
    params:
      leave_out: each  # the data's subjects take its place
