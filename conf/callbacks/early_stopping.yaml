# @package trainer.callbacks.early_stopping
# Ends each stage once its validation loss has stopped falling. monitor=regressor/val_mpjpe ends only that stage.
_target_: pytorch_lightning.callbacks.EarlyStopping
monitor: val_loss
patience: 3
min_delta: 0.0
