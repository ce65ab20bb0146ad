"""What every package needs: array idioms, the task, settings, errors, notes, threads and files."""
