"""What a set of documents says: its terms, its topics and its sentiment."""
