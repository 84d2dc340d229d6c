defaults:
  - common
  - running
  - _self_
  - logger: wandb
  - callbacks: null
  - plan: null  # long

assets: ???        # the folder that rstv assets wrote
photographs: true  # false reads none of the assets' photographs, backgrounds included
pretrained: true   # new networks start from timm's weights, which are downloaded once
init: null         # a model whose networks train on, at 0.3 of the rates and on calm pictures
networks: null     # those to train, of [large, small, detector]; null is all, or all that init has

# A GPU's values are those that made the ready models. A CPU's are a trial.
steps: {cpu: 200, gpu: 15600}
epoch_steps: {cpu: 100, gpu: 600}  # between validations and checkpoints
batch_size: {cpu: 16, gpu: 608}    # crops, over all devices
pool: {cpu: 16, gpu: 256}          # dressed people on each device, at 26 MB on CUDA and 52 MB elsewhere
validation_pictures: {cpu: 128, gpu: 1024}

calm: 0.65        # the odds of odd poses and views, bad boxes and obstacles in calm pictures, over those in others
calm_share: 0.22  # the last part of training, whose pictures are calm

large:
  step_share: 1.0        # of steps
  batch_share: 0.54      # of batch_size
  photographed: 0.39     # the share of its batch; without photographs it is rendered too
  empty: 0.1             # ... and that which shows nobody
  learning_rate: 0.0015  # at a batch_size of 608; it follows the square root of that
  weight_decay: 0.05

small:
  step_share: 1.0
  batch_share: 1.0
  photographed: 0.21
  empty: 0.053
  learning_rate: 0.0023
  weight_decay: 0.05

detector:
  step_share: 0.26
  batch_share: 0.263
  photographed: 0.65
  empty: 0.0  # some of the others show nobody by chance
  learning_rate: 0.0023
  weight_decay: 0.05

trainer:
  gradient_clip_val: 3.0
