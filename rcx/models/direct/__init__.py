"""The default forecaster: filters for each series, corrected by readouts that all share."""
