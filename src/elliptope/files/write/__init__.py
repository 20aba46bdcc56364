"""Write matrices, tables, graphs and draws."""
