"""The web page that shows and compares finished runs."""
