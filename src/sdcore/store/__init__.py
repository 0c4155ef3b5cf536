"""Where caches live and what describes them."""
