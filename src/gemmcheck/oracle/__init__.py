"""What the right answer is, and whether a kernel gave it. docs/oracle.md derives the rules."""
