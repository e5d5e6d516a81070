"""Finding what bears on a query, and writing it out for a model."""
