"""Settings, the order of the stages, Beam runners, resume and publishing."""
