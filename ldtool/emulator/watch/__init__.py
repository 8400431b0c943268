"""Naming the mistake from what the firmware does. `examiner` decides what is watched, and when."""
