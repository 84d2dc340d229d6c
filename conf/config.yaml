defaults:
  - _self_
  - common
  - running
  - scoring
  - data: synthetic
  - data@test_data: null  # test on another dataset, over the joints that both have
  - motion: cnn
  - regressor: dn
  - features: hog3d
  - logger: wandb
  - callbacks: null  # early_stopping; or name any under trainer.callbacks
  - recipe: ours
  - optional recipe@features: ${recipe}/${features}
  - optional recipe@regressor: ${recipe}/${regressor}
  - experiment: null
  - cross_validation: null  # subjects is a sweep that leaves each one out in turn

window: 24        # frames in a volume
frame_rate: null  # the model's frames a second; null takes the training clips' commonest rate
init: null        # a model to fine-tune; its architecture becomes the default
leave_out: null   # a subject to test on, while all others train, whatever splits the data gives them

baseline_frames: 3000  # test frames, at most, on which the ready model is scored for comparison; 0 is none

# For data that lists no val clips.
validation:
  hold_out: auto    # the first to try of subjects, takes and stretch. auto is subjects, or takes under leave_out
  window: null      # that a stretch must be longer than; null is the run's, or a sweep's longest
  frame_rate: null  # of that window; null is the run's, or a sweep's lowest

volumes:
  mode: auto            # cached: describe each frame once, on disk; on_the_fly: afresh, on the device. auto: that on a GPU
  copies: 2             # differently jittered copies of each clip, when cached
  virtual_camera: true  # regress in the axes of a camera that looks at the person
  flips: true           # train on mirrored volumes, and average both answers; needs skeleton.mirror
  shift: 0.012          # spread of the box's error in centre, in crop sides
  scale: 0.035          # ... in size, as a logarithm
  roll: 0.07            # ... in angle, radians
  recolour: 1.0         # strength of random recolouring
  gain: 0.7             # spread of local contrast, as a logarithm
  erase: 0.15           # share of each volume that is blanked
