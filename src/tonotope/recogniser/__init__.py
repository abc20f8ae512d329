"""A speech recogniser as a second judge. It is worth something only while no training has seen it."""
