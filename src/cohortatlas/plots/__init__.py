"""One style for every figure, and the plots that several methods draw."""
