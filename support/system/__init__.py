"""Files, downloads, the machine and the command line."""
