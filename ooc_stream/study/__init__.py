"""Studies of labelled rows: `eval`, `calibrate` and `compare`, and the rows, scores and folds that they share."""
