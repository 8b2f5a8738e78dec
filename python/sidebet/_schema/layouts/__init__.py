"""The layouts in which forecasting tools write their forecasts. Each is one entry in `catalogue`."""
