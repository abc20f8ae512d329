"""Comparing codecs and strategies on the same scenes."""
