"""A real GPU and the emulator, behind one interface."""
