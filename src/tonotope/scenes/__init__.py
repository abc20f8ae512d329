"""Speech, noise and a room, mixed into scenes."""
