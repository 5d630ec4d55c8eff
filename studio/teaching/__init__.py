"""Fine-tuning in the background while the user labels."""
