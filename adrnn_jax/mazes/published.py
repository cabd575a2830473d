"""Published results (Veerabadran et al., 2023), in per cent, by the label of our nearest model."""

COLUMNS = {
    "mixed": ("accuracy", ["size 9", "size 15"]),
    "19": ("accuracy", ["size 19"]),
    "25": ("accuracy", ["size 25"]),
}
ROWS = {
    "ResNet-30, fixed": (0, 0, 0),
    "R-ResNet-30, act": (0, 0, 0),
    "Contractive hConvGRU, fixed": (78.33, 2.93, 0.01),
    "hConvGRU, fixed": (99.69, 16.2, 5.29),
    "hConvGRU, stability": (99.54, 50.26, 21.36),
    "ConvGRU, act": (98.4, 75.1, 46.93),
    "LocRNN, act": (98.4, 86.83, 49.99),
}
