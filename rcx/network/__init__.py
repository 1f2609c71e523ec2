"""Networks: the weights that every reservoir is lowered to, and the ways to step them."""
