"""The process itself: logs, systemd, garbage collection and processor time."""
