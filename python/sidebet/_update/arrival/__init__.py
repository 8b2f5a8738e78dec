"""How a delivery of forecasts and outcomes joins the rows of a window."""
