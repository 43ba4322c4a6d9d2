"""Around the training loop: settings, flags, the run; tuning and --adapt."""
