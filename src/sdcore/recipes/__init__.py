"""The recipe interface, and how a recipe is found."""
