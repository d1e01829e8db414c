"""The ways to get candidates. These modules load without torch; workers import the rest on use."""
