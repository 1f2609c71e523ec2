"""Linear readouts: the only weights that are learnt."""
