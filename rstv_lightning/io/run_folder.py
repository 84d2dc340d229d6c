"""The names in a run's folder."""

RUN_CONFIG = "config.yaml"  # written first, so that a run can be resumed from its first moment
CHECKPOINTS = "checkpoints"  # made once the settings and data have passed their checks
MODEL = "model"
PREDICTIONS = "predictions"
REPORT = "report.html"
OVERLAY = "overlay.mp4"
SAMPLES = "samples.jpg"  # of pretraining
METRICS = "metrics.json"  # written last, so a run that has it is finished
