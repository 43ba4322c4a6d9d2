"""Around the detector: windows, candidates, known names, its command and server."""
