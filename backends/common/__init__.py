"""What both model families and every runtime share."""
