name: krr
features: 15000                 # random features of the exponential chi-square kernel
stride: 4                       # fit to every nth window, since neighbours are nearly alike
widths: [0.06, 0.25, 1.0, 2.0]  # the kernel's gamma, times the mean distance; the best on validation is kept
ridges: [0.01, 0.1, 1.0, 10.0]  # likewise
