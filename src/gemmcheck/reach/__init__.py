"""Which lines and branches of Inductor's Python and templates a run executed."""
