name: wandb
mode: offline  # online uploads the run to your account; disabled logs nothing
project: rstv-lightning
