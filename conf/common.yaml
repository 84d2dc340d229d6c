seed: 0
cache_dir: ${oc.env:RSTV_CACHE_DIR,null}  # null is the user's cache folder

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  output_subdir: null  # a job writes its own config.yaml, once its settings and data have passed the checks
  job_logging:
    handlers:
      file:
        delay: true
  callbacks:
    protect_folders:
      _target_: rstv_lightning.cli.hydra_apps.ProtectFolders
  help:
    app_name: rstv
