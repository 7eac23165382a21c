"""Declare Tarn's streaming tables and materialized views in Python: see `tarn.pipelines`."""
