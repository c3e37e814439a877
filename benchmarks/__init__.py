"""Each module times one part of cohortatlas beside the stock recipe, in one run."""
