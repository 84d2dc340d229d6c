name: change
crop_size: 64  # pixels
cells: 8       # across; it divides crop_size
