"""What moves centres: Lloyd steps, mini-batches and Hartigan's moves."""
