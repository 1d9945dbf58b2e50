"""What an operator does with the topics: load, tail, replay and recover."""
