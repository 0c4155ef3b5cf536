"""Several datasets as one: `concat` and `mix`."""
