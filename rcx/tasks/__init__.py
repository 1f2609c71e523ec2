"""Tasks: how data is split, learnt, predicted and scored."""
