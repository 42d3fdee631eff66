"""Terminal output, plots and pages, from arrays and frames."""
