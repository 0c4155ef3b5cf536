"""What all steps share: their base class, registry, random draws and chaining."""
