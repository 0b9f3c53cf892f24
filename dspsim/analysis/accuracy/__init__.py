"""`accuracy`: a program over a data set, beside its labels and a reference."""
