"""Tables 1 and 2 of Veerabadran et al. (2023), in per cent, by the label of our nearest model."""

PATHFINDER_COLUMNS = {
    "mixed": ("accuracy", ["length 9", "length 14", "length 18"]),
    "21": ("accuracy", ["length 21"]),
    "24": ("accuracy", ["length 24"]),
}
PATHFINDER = {
    "ResNet-30, fixed": (50.41, 50, 50),
    "R-ResNet-30, act": (49.37, 50, 50),
    "Contractive hConvGRU, fixed": (50, 50, 50),
    "hConvGRU, fixed": (89.66, 64.21, 58.35),
    "hConvGRU, stability": (89.65, 50, 50),
    "ConvGRU, act": (95.26, 82.63, 74.14),
    "LocRNN, act": (97.13, 92.89, 85.81),
}

MAZE_COLUMNS = {
    "mixed": ("accuracy", ["size 9", "size 15"]),
    "19": ("accuracy", ["size 19"]),
    "25": ("accuracy", ["size 25"]),
}
MAZES = {
    "ResNet-30, fixed": (0, 0, 0),
    "R-ResNet-30, act": (0, 0, 0),
    "Contractive hConvGRU, fixed": (78.33, 2.93, 0.01),
    "hConvGRU, fixed": (99.69, 16.2, 5.29),
    "hConvGRU, stability": (99.54, 50.26, 21.36),
    "ConvGRU, act": (98.4, 75.1, 46.93),
    "LocRNN, act": (98.4, 86.83, 49.99),
}
