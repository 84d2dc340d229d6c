seed: 0
cache_dir: null  # null is $RSTV_CACHE_DIR, or else the user's cache folder

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  output_subdir: null  # a job writes its own config.yaml
  job_logging:
    handlers:
      file:
        delay: true
  callbacks:
    run_folders:
      _target_: rstv_lightning.cli.sweeps.RunFolders
  help:
    app_name: rstv
