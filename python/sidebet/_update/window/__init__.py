"""The rows that a monitor keeps as they came: their order, their types, and when they leave."""
