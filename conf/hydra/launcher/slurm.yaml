# One SLURM job for each job of a sweep, with a task for each device. One that is preempted or runs out of time is
# requeued, and carries on from its checkpoints. Add your own hydra.launcher.partition and account.
defaults:
  - submitit_slurm
  - _self_

nodes: ${trainer.num_nodes}
tasks_per_node: ${trainer.devices}
gpus_per_node: ${trainer.devices}
cpus_per_task: 8
mem_gb: 32
timeout_min: 240
max_num_timeout: 20
