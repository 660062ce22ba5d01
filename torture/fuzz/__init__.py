"""Coverage-guided fuzzing of the parsers. The only outcome but success is a coded refusal."""
