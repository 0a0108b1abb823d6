"""Files as a stream: CSV and its relatives, JSON Lines and Parquet, gzipped or not."""
