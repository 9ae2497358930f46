"""All the samples together: which components occur."""
