"""More steps of random pipelines, as in `pipeline_steps`."""
