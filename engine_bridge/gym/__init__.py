"""Any game that is reset and stepped as in Gymnasium, as an engine."""
