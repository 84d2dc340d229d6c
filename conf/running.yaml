# What train and pretrain share.
resume: null     # the folder of a run or sweep to finish; give nothing else
tuned_for: auto  # cpu or gpu: which value a key such as {cpu: 64, gpu: 256} takes. auto follows the device
compile: auto    # true or false: train through torch.compile. auto does on one CUDA GPU, in stages that repay it

# Lightning's arguments, for every stage. Add any other with a plus: +trainer.gradient_clip_val=1
trainer:
  accelerator: auto
  devices: 1            # each batch is shared among them
  num_nodes: 1
  precision: auto       # bf16-mixed where the hardware is fast at it, else 32-true
  max_epochs: null      # null leaves each stage its own number
  max_steps: -1
  limit_train_batches: null
  limit_val_batches: null
  enable_progress_bar: true
