"""The mistakes in a dataset that ruin training without any sign."""
