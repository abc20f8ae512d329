"""Weight files, and finding them by name or hash."""
