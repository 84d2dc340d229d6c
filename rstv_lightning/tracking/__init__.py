"""Following people through videos: detection, association and each person's state."""
