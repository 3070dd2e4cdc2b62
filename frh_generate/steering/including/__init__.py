"""Getting every required word into a reply."""
