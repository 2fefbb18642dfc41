"""The server's parts: conversations, batching, the guard, the JSON API and the page."""
