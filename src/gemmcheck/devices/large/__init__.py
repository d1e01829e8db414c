"""Emulating production sizes: in full if that is quick, and otherwise by a sample of the tiles."""
