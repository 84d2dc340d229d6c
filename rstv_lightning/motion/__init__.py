"""Motion compensation: keeping the person centred, at a constant size."""
