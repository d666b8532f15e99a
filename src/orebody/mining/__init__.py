"""The miners. They take tables and baskets, and know nothing of projects."""
