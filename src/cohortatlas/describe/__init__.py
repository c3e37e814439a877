"""Describing any method's answers: findings, Table 1, clusters, risks and maps."""
