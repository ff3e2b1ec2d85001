"""The ways to start the pipeline: the command, the server, schedules, triggers and workers."""
