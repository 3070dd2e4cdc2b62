"""Reading each finished sentence for the avoided subjects, and rewriting one that fails from k candidates."""
