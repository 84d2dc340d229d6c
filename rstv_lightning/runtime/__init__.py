"""Where and how work is done: devices, threads, ranks and seeds."""
