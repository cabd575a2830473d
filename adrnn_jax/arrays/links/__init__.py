"""The part of the arrays task for graphs and for numbers, whose cells read features of links."""
