"""What a method hands over: findings, their statistics, and disclosure control."""
