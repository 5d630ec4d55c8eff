"""Results as people read them: charts, crops and HTML."""
