"""Our additions to adaptation: what the discriminator sees, noise and self-training."""
