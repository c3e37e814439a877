# What several methods would otherwise each compile.


rule compile_umap:
    """Compile UMAP's kernels. This takes 20 s the first time, and is then cached."""
    output:
        UMAP_COMPILED,
    log:
        LOGS / "compile_umap.log",
    priority: 50
    resources:
        **LIGHT,
    script:
        "../../scripts/compile_umap.py"
