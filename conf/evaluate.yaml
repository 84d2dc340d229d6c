defaults:
  - _self_
  - common
  - data: trained

model: ???    # a run's model/ folder
split: test
motion: null  # labels takes every box from the labels, for diagnosis; null tracks if the model can
device: null  # null is a GPU when there is one
