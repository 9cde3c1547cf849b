"""Other libraries' environments as games: Gymnasium's, PettingZoo's and pgx's."""
