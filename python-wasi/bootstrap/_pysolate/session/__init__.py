"""What makes one guest's memory fit for the next cell's guest to go on from."""
