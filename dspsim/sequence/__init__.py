"""Op sequences: programs written as JSON, with named arguments, inferred shapes and planned memory. Private."""
