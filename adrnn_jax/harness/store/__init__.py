"""What outlives a command: workdirs, checkpoints, models, logs and data sets."""
