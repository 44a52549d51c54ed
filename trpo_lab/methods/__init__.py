"""What goes beyond TRPO. A run loads one of these modules only if its settings ask for it."""
