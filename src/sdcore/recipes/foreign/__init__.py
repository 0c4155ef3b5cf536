"""The recipe that imports a cache of the stable-datasets library."""
