"""A resumable map over local processes or Dask."""
