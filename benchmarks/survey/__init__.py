"""Every part on a tiny, a usual and a ten times larger input, to find what grows faster than its job."""
