"""From the data's units to the model's, and back."""
