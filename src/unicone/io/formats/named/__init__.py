"""Files of named arrays, whose meaning comes from conventions and from the variables beside them."""
