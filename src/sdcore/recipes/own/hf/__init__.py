"""`--read-as hf`: Parquet and Arrow files of Hugging Face's `datasets`, read without that library."""
