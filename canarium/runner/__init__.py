"""The life of a run, sweeps, notices and the report. Nothing here needs Prefect."""
