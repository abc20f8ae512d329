"""The ears' names and order, for code that must load without NumPy."""

EAR_NAMES = ("left", "right")
