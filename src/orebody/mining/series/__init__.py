"""Values over time: forecasts, odd stretches and like stretches."""
