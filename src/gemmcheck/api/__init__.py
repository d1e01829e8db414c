"""The functions that `gemmcheck` exports."""
