# A ready model's small network is its own tracker.
name: ready
