"""A training run: its stages, their data, and Lightning around them."""
