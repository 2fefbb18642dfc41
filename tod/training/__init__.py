"""Training: arguments, batches, objectives and one Trainer."""
