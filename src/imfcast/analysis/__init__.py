"""What follows from the paths: the chance of touching a price, and the risk of a book of holdings."""
