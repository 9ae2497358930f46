"""The search for a proof or a witness, step by step."""
