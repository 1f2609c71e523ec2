"""Models: a network, a readout's weights and a state, joined."""
