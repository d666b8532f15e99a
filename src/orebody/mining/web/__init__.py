"""How a site is used, and how its pages link."""
