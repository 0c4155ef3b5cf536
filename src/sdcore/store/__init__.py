"""Where caches live and what describes them. Nothing here writes."""
