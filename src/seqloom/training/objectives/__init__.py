"""What training minimises. An objective returns a summed loss and the count that it is summed over."""
