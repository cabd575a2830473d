"""Where graphs come from: generated families, data sets, and the files of users."""
