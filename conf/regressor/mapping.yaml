# From a ready model's joints to the data's. Validation chooses from each list.
name: mapping
noises: [30, 100, 300]  # mm of error in the ready joints that their sums must bear
centres: 1000           # poses that the kernel regression keeps
widths: [150, 300]      # of its kernel, in mm
ridges: [0.3, 3, 30]
max_seconds: 240        # longer training sets are thinned to about this much video
