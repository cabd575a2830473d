"""The command line, the trainer and what they store. It knows a task only as `Task`."""
