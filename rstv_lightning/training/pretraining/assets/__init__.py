"""The files that pretraining reads, and building them from their public sources."""
