"""The default rule as tensor operations of fixed shapes, which a captured step can hold."""
