"""The files that `--gemm-report` writes. All are views of one document, results.json."""
