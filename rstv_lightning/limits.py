"""Sizes far above real use. Anything larger is a mistake, and is refused before it can exhaust memory."""

MAX_FRAME_SIDE = 8192  # pixels
MAX_JOINTS = 256
MAX_WINDOW = 512  # frames
MAX_FRAME_RATE = 10000  # a second
