"""What the picture tasks share: the network, its settings, batches, inference and pictures."""
