"""Composable Kernel: its sources, its compiler, and building and calling its instances."""
