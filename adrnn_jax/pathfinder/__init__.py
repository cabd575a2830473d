"""PathFinder: are the two discs on the same dashed path?"""
