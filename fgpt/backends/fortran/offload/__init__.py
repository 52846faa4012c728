"""`--to openacc` and `--to openmp`: one plan of kernels and transfers, spelled in two ways."""
