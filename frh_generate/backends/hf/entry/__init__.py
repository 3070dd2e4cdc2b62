"""The three ways to guide a call of `generate`, and the loops behind them."""
