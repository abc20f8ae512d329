"""A page on this computer, for hearing recordings and a live microphone through a chain."""
