"""What surrounds the detector: its command, its server and its page."""
