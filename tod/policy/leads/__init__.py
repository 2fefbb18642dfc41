"""Lead collection: which question to ask in a sales chat, learned offline from logged chats."""
