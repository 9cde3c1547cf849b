"""What is Othello's own. Its rules are pgx's, under the name `pgx_othello`."""
