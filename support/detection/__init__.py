"""The parts of detect.py: long sentences, known names, the command and the server."""
