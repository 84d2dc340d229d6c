"""What a movement lab reads from poses: joint angles, gait and repetitions."""
