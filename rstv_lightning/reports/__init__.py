"""What people look at: overlay videos and tables."""
