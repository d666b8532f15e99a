"""Questions to a star schema: query, plan, SQL, answer."""
