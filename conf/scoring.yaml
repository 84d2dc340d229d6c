detector: null   # how scoring finds the person. null: a rough label box; auto, people, scan, or such as facebook/detr-resnet-50
trim: 0          # frames at each end of a clip that are not scored. In training, half_window is the paper's rule
