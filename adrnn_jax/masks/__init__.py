"""A class for every pixel, learned from a folder of pictures and their masks."""
