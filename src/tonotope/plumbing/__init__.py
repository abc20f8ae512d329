"""Files, tables, progress, validated settings and parallel work."""
