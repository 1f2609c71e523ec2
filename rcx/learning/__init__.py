"""The algebra behind readouts: summaries of samples, and the weights learnt from them."""
