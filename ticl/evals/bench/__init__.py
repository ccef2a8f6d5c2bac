"""`ticl bench`: the editors' speed at true size, on random weights."""
