"""Chat replies under each way of steering, and the blind read that scores them."""
