"""Emulating problems of production size: in full if that is quick, and otherwise by a sample of their tiles."""
