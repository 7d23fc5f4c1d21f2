"""Files, mosaics and services, read as windows of pixels in metres."""
