"""The catalogue: a module for each dataset or family of datasets."""
