"""Small programs for the stock runner, whose printed values show which target a board is. Private."""
