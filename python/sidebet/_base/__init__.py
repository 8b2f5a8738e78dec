"""What every layer needs: checks of arguments, wording, files, threads, the saved format and the core's arguments."""
