"""What the importers of chat logs and of the unified format share: chats in, a corpus out."""
