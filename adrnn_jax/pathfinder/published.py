"""Published results (Veerabadran et al., 2023), in per cent, by the label of our nearest model."""

COLUMNS = {
    "mixed": ("accuracy", ["length 9", "length 14", "length 18"]),
    "21": ("accuracy", ["length 21"]),
    "24": ("accuracy", ["length 24"]),
}
ROWS = {
    "ResNet-30, fixed": (50.41, 50, 50),
    "R-ResNet-30, act": (49.37, 50, 50),
    "Contractive hConvGRU, fixed": (50, 50, 50),
    "hConvGRU, fixed": (89.66, 64.21, 58.35),
    "hConvGRU, stability": (89.65, 50, 50),
    "ConvGRU, act": (95.26, 82.63, 74.14),
    "LocRNN, act": (97.13, 92.89, 85.81),
}
