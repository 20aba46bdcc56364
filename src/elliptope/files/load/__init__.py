"""Open a text file, a workbook or a NumPy file as cells or numbers."""
