"""Random dressed people, drawn on any device by splatting points through a depth buffer."""
