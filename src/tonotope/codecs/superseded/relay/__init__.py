"""`relay-K`: K kbit/s for any map, from one small network that every band shares."""
