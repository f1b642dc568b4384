"""A seeded company of many teams, and the questions that its people ask."""
