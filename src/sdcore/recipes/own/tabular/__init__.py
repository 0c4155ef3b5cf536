"""`--read-as table`: each row of a CSV, TSV, JSONL or Parquet file is a row, and may name files."""
