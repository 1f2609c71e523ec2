"""Going on from a saved run: predicting on new rows, and learning from them."""
