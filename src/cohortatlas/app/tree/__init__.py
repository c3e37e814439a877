"""The page on which a guided_tree is steered."""
