"""The checks that make up the verdict, and the evidence that they share."""
