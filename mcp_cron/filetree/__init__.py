"""What a file job's path covers: on the disk now, and when it was last looked at."""
